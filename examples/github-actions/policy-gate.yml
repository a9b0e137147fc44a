# Copy this to .github/workflows/ in the repository that holds your policy.
#
# It expects toolbooth.yaml and *.cases.yaml in policy/, and a repository variable TOOLBOOTH_SOURCE that says what
# pip should install: a wheel's URL, or git+URL@COMMIT.
name: Policy gate

on:
  pull_request:
    paths: ["policy/**"]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with: { ref: "${{ github.base_ref }}", path: released }
      - uses: actions/setup-python@v5
        with: { python-version: "3.12" }
      - name: Install toolbooth
        env: { SOURCE: "${{ vars.TOOLBOOTH_SOURCE }}" }
        run: pip install "$SOURCE"

      - name: Lint
        run: toolbooth lint policy/toolbooth.yaml --deny-warnings
      - name: The new suites
        run: toolbooth eval policy --policy policy/toolbooth.yaml --require-coverage --junit junit.xml --html report.html
      # The target branch's scenarios are used on both sides, so deleting one hides nothing. A change may mean to
      # move a verdict, hence the tolerance; a high-risk call that is newly approved fails all the same.
      - name: The release gate
        run: |
          toolbooth eval released/policy --policy released/policy/toolbooth.yaml --save baseline.jsonl
          toolbooth eval released/policy --policy policy/toolbooth.yaml --baseline baseline.jsonl --tolerance 2%

      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: policy-report
          path: |
            junit.xml
            report.html
