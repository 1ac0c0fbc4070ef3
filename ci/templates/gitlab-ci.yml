# Copy into .gitlab-ci.yml. Change the runner's tag, the program, and both numbers of ranks.
# The runner, or its image, needs CUDA, NCCL, MPI, and what your project builds with.
dtest:
  tags: [gpu]
  timeout: 60m
  parallel: 2
  variables:
    DTEST_SHARD: $CI_NODE_INDEX/$CI_NODE_TOTAL
    # Shorter than the job's limit, which leaves time to keep the reports.
    RUNNER_SCRIPT_TIMEOUT: 55m
  script:
    - cmake -S . -B build
    - cmake --build build --parallel "$(nproc)"
    - build/dtest launch -np 8 --backend nccl --expect-ranks 8 --fail-on-skip --results results
  artifacts:
    when: always
    paths: [results/]
    reports:
      junit: results/junit.xml
