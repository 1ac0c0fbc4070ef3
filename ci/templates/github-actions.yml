# Copy to .github/workflows/. Change the runner's labels, the program, and both numbers of ranks.
# The runner needs a driver, CUDA, NCCL, MPI, and what your project builds with.
name: GPU tests

# Not on pull_request: a fork's code would run on your own machine.
on:
  push:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  dtest:
    runs-on: [self-hosted, linux, gpu]
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    env:
      DTEST_SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
    steps:
      - uses: actions/checkout@v4
      - name: Build
        run: cmake -S . -B build && cmake --build build --parallel "$(nproc)"
      - name: Test
        # Shorter than the job's limit, which leaves time to keep the reports.
        timeout-minutes: 45
        run: |
          build/dtest launch -np 8 --backend nccl --expect-ranks 8 --fail-on-skip --results results
      - name: Keep the reports
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: dtest-results-${{ matrix.shard }}-attempt-${{ github.run_attempt }}
          path: results
