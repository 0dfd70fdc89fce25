# Outside any one Python's own folders, so that `tenspect record` can give it to all of them.
pythonrootdir = $(pkgdatadir)/python
pythonpackagedir = $(pythonrootdir)/tenspect
dist_pythonroot_DATA = python/pyproject.toml
dist_pythonpackage_DATA = \
	python/tenspect/__init__.py \
	python/tenspect/_abi.py \
	python/tenspect/_arrays.py \
	python/tenspect/_capture.py \
	python/tenspect/_decorator.py \
	python/tenspect/_library.py \
	python/tenspect/_pipeline.py \
	python/tenspect/_reading.py \
	python/tenspect/_spill.py \
	python/tenspect/_structure.py \
	python/tenspect/py.typed
