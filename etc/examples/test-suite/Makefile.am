# Each pipeline file is a test, and each of its cases is a line of TAP.
TEST_EXTENSIONS = .yaml
YAML_LOG_DRIVER = env AM_TAP_AWK='$(AWK)' $(SHELL) $(top_srcdir)/build-aux/tap-driver.sh
YAML_LOG_COMPILER = "$(TENSPECT)" run --tap
# Where the devices must be there: make check AM_YAML_LOG_FLAGS=
AM_YAML_LOG_FLAGS = --skip-unavailable

TESTS = tests/cpu.yaml tests/gpu.yaml
EXTRA_DIST = $(TESTS) kernels/dot.c kernels/dot.hip kernels/reference.c
