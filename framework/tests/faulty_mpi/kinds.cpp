// Prints the kinds of all-reduce fault that need no aim, one a line.

#include <iostream>

#include "fault.hpp"

int main() {
  for (const auto& fault : faulty_mpi::all_faults()) std::cout << fault.name << '\n';
}
