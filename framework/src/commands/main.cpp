#include <dtest/program.hpp>

/// dtest::main makes the linker ask for this, so that another main is an error and cannot win in silence.
extern "C" void dtest_main_is_linked() {}

int main(int argc, char** argv) { return dtest::run_main(argc, argv); }
