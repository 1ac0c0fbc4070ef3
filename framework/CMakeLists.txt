# One target for each layer. A layer uses only those above it in this file.
function(dtest_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "SOURCES;USES")
  list(TRANSFORM layer_SOURCES PREPEND src/${name}/)
  add_library(dtest_${name} STATIC ${layer_SOURCES})
  target_link_libraries(dtest_${name} PUBLIC ${layer_USES})
  target_include_directories(dtest_${name} PRIVATE src)
  target_compile_definitions(dtest_${name} PRIVATE DTEST_VERSION="${PROJECT_VERSION}")
endfunction()

dtest_layer(core
  SOURCES calls.cpp case_id.cpp comm_options.cpp coverage.cpp json.cpp result.cpp spelling.cpp text.cpp types.cpp
          write_all.cpp
  USES fmt::fmt nlohmann_json::nlohmann_json Boost::headers)
target_include_directories(dtest_core PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_compile_features(dtest_core INTERFACE cxx_std_20)
# The headers need C++20 in .cu files too, and CMake 3.25.1 does not know this flag for nvcc.
target_compile_options(dtest_core INTERFACE "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:-std=c++20>")

dtest_layer(oracle
  SOURCES batch.cpp damage_map.cpp diagnosis.cpp explain.cpp guess_contributions.cpp guess_damage.cpp
          guess_strays.cpp host.cpp oracle.cpp recipe.cpp samples.cpp
  USES dtest_core)

dtest_layer(monitor
  SOURCES hub.cpp nccl_profiler.cpp trace_events.cpp trace_file.cpp
  USES dtest_core Threads::Threads ${CMAKE_DL_LIBS})

dtest_layer(platform
  SOURCES binding.cpp gpu_hardware.cpp pool.cpp runtime.cpp host/host_runtime.cpp host/memory.cpp
  USES dtest_oracle dtest_monitor)

dtest_layer(backend
  SOURCES aborts.cpp host_arithmetic.cpp registry.cpp mpi/inflow.cpp mpi/library.cpp mpi/lifetime.cpp
          mpi/mpi_backend.cpp mpi/transfer.cpp mpi/types.cpp nccl/log_filter.cpp nccl/log_reader.cpp
  USES dtest_platform MPI::MPI_CXX ${CMAKE_DL_LIBS})
# Leaves MPI's C++ bindings out of mpi.h, as they are slow to compile.
target_compile_definitions(dtest_backend PUBLIC MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX _MPICC_H)

if(DTEST_WITH_NCCL)
  add_library(dtest_kernels OBJECT src/platform/cuda/launch.cu)
  target_include_directories(dtest_kernels PRIVATE src include)
  target_sources(dtest_platform PRIVATE
    src/platform/cuda/cuda_runtime.cpp src/platform/cuda/cuda_streams.cpp $<TARGET_OBJECTS:dtest_kernels>)
  target_link_libraries(dtest_platform PUBLIC CUDA::cudart)
  foreach(part backend calls communicator config library log)
    target_sources(dtest_backend PRIVATE src/backend/nccl/nccl_${part}.cpp)
  endforeach()
  target_link_libraries(dtest_backend PUBLIC NCCL::nccl ${CMAKE_DL_LIBS})
else()
  target_sources(dtest_platform PRIVATE src/platform/no_cuda.cpp)
  target_sources(dtest_backend PRIVATE src/backend/no_nccl.cpp)
endif()

dtest_hot(dtest_oracle)
if(NOT DTEST_SANITIZE)
  set_source_files_properties(src/backend/host_arithmetic.cpp PROPERTIES COMPILE_OPTIONS -O3)
  # The second lets the compiler work out both sides of a choice between floats, as vectors must. No value changes.
  set_source_files_properties(src/oracle/batch.cpp src/oracle/host.cpp PROPERTIES
    COMPILE_OPTIONS "-O3;-fno-trapping-math")
endif()

dtest_layer(control
  SOURCES abridge.cpp blame.cpp capture.cpp channel.cpp conviction.cpp coordinator.cpp examination.cpp
          interfaces.cpp invitation.cpp message.cpp open_files.cpp output.cpp peers.cpp recorder.cpp stack.cpp
          statements.cpp strays.cpp traps.cpp verdict.cpp watchdog.cpp
  USES dtest_backend Boost::stacktrace_backtrace Threads::Threads ${CMAKE_DL_LIBS})
set_source_files_properties(src/control/stack.cpp PROPERTIES COMPILE_DEFINITIONS BOOST_STACKTRACE_LINK)

dtest_layer(stats SOURCES holm.cpp mann_whitney.cpp quantile.cpp stretches.cpp USES dtest_core)
dtest_hot(dtest_stats)

dtest_layer(report
  SOURCES console.cpp digest.cpp figures.cpp files.cpp fold.cpp github.cpp journal.cpp junit_xml.cpp merge.cpp
          overview.cpp own_files.cpp page_data.cpp paths.cpp report_html.cpp results_folder.cpp results_json.cpp
          run.cpp run_log.cpp samples_csv.cpp
  USES dtest_stats pugixml::pugixml)

dtest_layer(doctor
  SOURCES apart.cpp check_devices.cpp check_hosts.cpp check_settings.cpp check_software.cpp constants.cpp facts.cpp
          glance.cpp nccl_files.cpp nccl_names.cpp nccl_rules.cpp nccl_values.cpp network.cpp plugins.cpp post.cpp
          reach.cpp remarks.cpp survey.cpp
  USES dtest_control)

dtest_layer(runner
  SOURCES activity_monitor.cpp axes.cpp call_records.cpp case_context.cpp communicators.cpp config_file.cpp cover.cpp
          dispatcher.cpp doctest_bridge.cpp doctest_flags.cpp doctest_implementation.cpp doctest_selection.cpp
          executor.cpp expected_failures.cpp forced_choices.cpp glob_index.cpp googletest.cpp job.cpp job_info.cpp
          known_defects.cpp launcher.cpp library_checks.cpp meeting.cpp native.cpp needs.cpp option_table.cpp
          options.cpp path_log.cpp placement.cpp plan.cpp print.cpp probe.cpp registry.cpp requests.cpp rerun.cpp
          run_info.cpp schedule.cpp shard.cpp subcases.cpp team.cpp test_planner.cpp trace.cpp transport_check.cpp
          trial.cpp variables.cpp world.cpp world_calls.cpp world_teams.cpp
  USES dtest_doctor dtest_report doctest::doctest Boost::program_options)
# A definition of its own also keeps the file out of a unity build.
set_source_files_properties(src/runner/doctest_implementation.cpp PROPERTIES
  COMPILE_DEFINITIONS DOCTEST_CONFIG_IMPLEMENT)

dtest_layer(compare
  SOURCES compare.cpp describe.cpp judge.cpp log_cases.cpp log_json.cpp log_lines.cpp log_parser.cpp log_ranks.cpp
          log_text.cpp match.cpp read_side.cpp record.cpp side.cpp
  USES dtest_runner)

dtest_layer(bench
  SOURCES baseline.cpp cases.cpp loops.cpp measure_collective.cpp measure_copy.cpp nccl_tests.cpp perf_table.cpp
          programme.cpp rounds.cpp sampler.cpp settings.cpp syntax.cpp table.cpp workload_file.cpp workloads.cpp
  USES dtest_compare)

dtest_layer(locate
  SOURCES announcer.cpp attempt.cpp casebook.cpp exchange.cpp formats.cpp groups.cpp inquest.cpp links.cpp
          programme.cpp search.cpp verdict.cpp
  USES dtest_runner)

dtest_layer(commands
  SOURCES bench.cpp compare.cpp doctor.cpp doctor_account.cpp doctor_findings.cpp env_matrix.cpp help.cpp launch.cpp
          launch_job.cpp launch_line.cpp launch_matrix.cpp launch_once.cpp launch_part.cpp launch_rounds.cpp
          launcher_secrets.cpp locate.cpp parts_folder.cpp redirect.cpp report.cpp run.cpp scratch_folder.cpp
          subprocess.cpp understudy.cpp
  USES dtest_bench dtest_locate)

add_library(dtest_main STATIC src/commands/main.cpp)
target_include_directories(dtest_main PRIVATE src)
target_link_libraries(dtest_main PUBLIC dtest::dtest dtest_commands)
# With its include guard set, doctest adds no implementation and no main to a file that still asks for them.
target_compile_definitions(dtest_main INTERFACE DOCTEST_LIBRARY_IMPLEMENTATION)
target_link_options(dtest_main INTERFACE LINKER:--undefined=dtest_main_is_linked)
add_library(dtest::main ALIAS dtest_main)

if(DTEST_WITH_NCCL)
  add_library(dtest_cuda INTERFACE)
  target_link_libraries(dtest_cuda INTERFACE dtest::dtest CUDA::cudart NCCL::nccl)
  add_library(dtest::cuda ALIAS dtest_cuda)
endif()

include(src/monitor/vendors.cmake)
include(src/report/page/page.cmake)
if(DTEST_WITH_GLOO)
  add_subdirectory(src/backend/gloo)
endif()
