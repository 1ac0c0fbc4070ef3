// Prints the values that FAULTY_MPI takes besides `none`, one a line.

#include <iostream>

#include "fault.hpp"

int main() {
  for (const auto& fault : faulty_mpi::all_faults()) std::cout << fault.name << '\n';
}
