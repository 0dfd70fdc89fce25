TORCH_TESTS = tests/torch/api.sh tests/torch/record.sh

TESTS += $(TORCH_TESTS)
EXTRA_DIST += $(TORCH_TESTS) tests/torch/conftest.py tests/torch/loading.py tests/torch/models.py \
	tests/torch/ranks.py tests/torch/test_blame.py tests/torch/test_filters.py tests/torch/test_capture.py
