# `make check-packaging` installs the Python package in each way that users do, and runs a
# third-party client on it. It builds the library twice more, and needs PyPI.

.PHONY: check-packaging

check-packaging: $(VENV)/installed
	CC="$(CC)" $(VENV)/bin/python -m pytest tests/packaging/check_installs.py
