# Between control and runner.
dtest_layer(doctor
  SOURCES apart.cpp checks.cpp facts.cpp glance.cpp nccl_names.cpp nccl_rules.cpp network.cpp post.cpp reach.cpp
          survey.cpp
  USES dtest_control)
target_sources(dtest_runner PRIVATE src/runner/probe.cpp)
target_link_libraries(dtest_runner PUBLIC dtest_doctor)
