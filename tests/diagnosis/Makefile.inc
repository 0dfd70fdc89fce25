DIAGNOSIS_TESTS = \
	tests/diagnosis/noise.sh \
	tests/diagnosis/origin.sh \
	tests/diagnosis/pairing.sh

TESTS += $(DIAGNOSIS_TESTS)
EXTRA_DIST += $(DIAGNOSIS_TESTS) tests/diagnosis/network.py
