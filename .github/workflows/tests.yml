# The README's test command on each system. `bash .ci/run` runs the other checks.
name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.15"]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Test on Linux or macOS
        if: runner.os != 'Windows'
        run: |
          python3 -m venv .venv && .venv/bin/pip install -q -e ".[test]" && .venv/bin/pytest -q -n auto
      - name: Test on Windows
        if: runner.os == 'Windows'
        shell: cmd
        run: |
          python -m venv .venv && .venv\Scripts\pip install -q -e ".[test]" && .venv\Scripts\pytest -q -n auto
