# The shipped pipelines that look for faults only on the side. What they write is of use even if no
# tensor could be checked: `always`, or `with_tensors`, that is, as long as the source has some.
report: always
export/ttnn: always
export/jsonl: with_tensors
