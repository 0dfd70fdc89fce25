check_PROGRAMS += tests/capture/instrumented tests/capture/damage
tests_capture_instrumented_SOURCES = tests/capture/instrumented.c
tests_capture_instrumented_LDADD = libtenspect-capture.a -lm
tests_capture_damage_SOURCES = tests/capture/damage.c
tests_capture_damage_LDADD = libtenspect.la $(GLIB_LIBS)

CAPTURE_TESTS = \
	tests/capture/api.sh \
	tests/capture/crashes.sh \
	tests/capture/python.sh \
	tests/capture/storage.sh \
	tests/capture/threads.sh

TESTS += $(CAPTURE_TESTS)
EXTRA_DIST += $(CAPTURE_TESTS) tests/capture/lib.sh tests/capture/test_capture.py \
	tests/capture/test_export.py
