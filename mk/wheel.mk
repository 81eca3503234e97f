# `make check-packaging` installs the Python package in each way that users do, and runs a
# third-party client on it. It builds the library twice more, and needs PyPI.
#
#   PACKAGING_TESTS="wheel_installs or rapidocr"   only these

.PHONY: check-packaging

# One test at a time: they share a build folder.
check-packaging: $(VENV)/installed
	CC="$(CC)" $(VENV)/bin/python -m pytest -n0 -k "$(PACKAGING_TESTS)" \
	    tests/packaging/check_installs.py
