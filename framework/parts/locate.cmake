dtest_layer(locate
  SOURCES casebook.cpp exchange.cpp formats.cpp groups.cpp inquest.cpp links.cpp programme.cpp search.cpp verdict.cpp
  USES dtest_runner)
target_link_libraries(dtest_commands PUBLIC dtest_locate)
