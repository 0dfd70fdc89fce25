"""validate.py SCHEMA FILE...: prints each pipeline that the schema rejects, and why.

A Markdown file stands for those of its yaml blocks that have a key of a pipeline.
"""

import json
import re
import sys
from pathlib import Path

import jsonschema
import yaml

schema = json.loads(Path(sys.argv[1]).read_text())
jsonschema.Draft7Validator.check_schema(schema)
validator = jsonschema.Draft7Validator(schema)
TOP_KEYS = re.compile(rf"^({'|'.join(schema['properties'])}):", re.M)


def load(text):
    # Plain YAML would take a placeholder's braces, within brackets, for a map's.
    return json.loads(
        json.dumps(yaml.safe_load(re.sub(r"\$\{[^{}\n]*\}", "PLACEHOLDER", text))).replace(
            "PLACEHOLDER", "${x}"
        )
    )


def pipelines(path):
    text = path.read_text()
    if path.suffix != ".md":
        yield str(path), text, False
    for block in re.finditer(r"^```yaml(.*)\n((?:.*\n)*?)```", text, re.M):
        if TOP_KEYS.search(block[2]):
            line = text.count("\n", 0, block.start()) + 1
            yield f"{path}:{line}", block[2], not re.search("status=|file=", block[1])


def causes(error):
    return [cause for below in error.context for cause in causes(below)] or [error]


count = 0
for name in sys.argv[2:]:
    for label, text, is_excerpt in pipelines(Path(name)):
        count += 1
        for error in validator.iter_errors(load(text)):
            deepest = max(causes(error), key=lambda cause: len(cause.absolute_path))
            if not (is_excerpt and (deepest.validator == "required" or deepest.instance == "...")):
                print(f"rejected {label}: {list(deepest.absolute_path)}: {deepest.message[:200]}")
print(f"read {count}")
