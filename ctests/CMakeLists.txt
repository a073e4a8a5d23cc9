set(WEFTCL_TEST_WRAPPER "" CACHE STRING "A command, as a list, under which the cases of the C tests run")

set(files addresses arguments builds children command_buffers cxx errors events exposure host_memory images lifetimes memory
          mistakes old_headers order pipes portability profiles reach scheduling semaphores shuffle
          sources stress sub_groups svm unified unified_mistakes variables)
set(macros "TEST|TEST_IN_BOTH_TIERS|TEST_AT_ALL_SIZES|MISTAKE|EXPOSED")
if(WIN32)
  list(APPEND files windows)
else()
  list(APPEND files cpus failures host limits native shortage stacks)
  string(APPEND macros "|LINUX_TEST")
endif()

# Each use of one of those macros in a file becomes the test file.name, which runs in a process of its own.
foreach(file ${files})
  add_executable(test_${file} ${file}.c)
  target_include_directories(test_${file} PRIVATE ../examples)
  target_link_libraries(test_${file} WeftCL::WeftCL Threads::Threads ${CMAKE_DL_LIBS} m)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file}.c)
  file(READ ${file}.c source)
  string(REGEX MATCHALL "\n(${macros})\\([a-z0-9_]+" cases "${source}")
  foreach(case ${cases})
    string(REGEX REPLACE ".*\\(" "" name "${case}")
    add_driver_test(${file}.${name} ${WEFTCL_TEST_WRAPPER} ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:test_${file}> ${name})
  endforeach()
endforeach()

if(NOT WIN32)
  set(locale_test host.the_hosts_locale_is_neither_used_nor_changed)
  add_test(NAME make_a_locale COMMAND localedef -i de_DE -f ISO-8859-1 ${CMAKE_CURRENT_BINARY_DIR}/de_DE)
  set_property(TEST make_a_locale PROPERTY FIXTURES_SETUP locale)
  set_property(TEST ${locale_test} PROPERTY FIXTURES_REQUIRED locale)
  set_property(TEST ${locale_test} APPEND PROPERTY ENVIRONMENT LOCPATH=${CMAKE_CURRENT_BINARY_DIR})

  # With no loader in between.
  add_executable(direct ../examples/tiles.c)
  target_link_libraries(direct WeftCL::Driver)
  add_driver_test(linked_directly direct)
endif()

if(TARGET halo)
  add_driver_test(two_ranks ${CMAKE_CURRENT_SOURCE_DIR}/ranks.sh ${MPIEXEC_EXECUTABLE} $<TARGET_FILE:halo>
                  ${WEFTCL_COMMAND})
  set_tests_properties(two_ranks PROPERTIES SKIP_RETURN_CODE 77 PROCESSORS 2)
endif()

add_executable(test_bindings bindings.cpp)
target_link_libraries(test_bindings WeftCL::WeftCL)
add_driver_test(bindings test_bindings)

# A test of `weftcl run`, whose output must match `expected`. Without that, it must exit with 0.
function(add_run_test name options program arguments expected)
  # Wine runs a program's children by itself.
  set(inner_emulator ${CMAKE_CROSSCOMPILING_EMULATOR})
  list(FILTER inner_emulator EXCLUDE REGEX wine)
  add_driver_test(${name} ${CMAKE_CROSSCOMPILING_EMULATOR} ${WEFTCL_COMMAND} run ${options} --
                  ${inner_emulator} $<TARGET_FILE:${program}> ${arguments})
  if(expected)
    set_tests_properties(${name} PROPERTIES PASS_REGULAR_EXPRESSION "${expected}")
  endif()
endfunction()

foreach(program forgotten_map missing_barrier missing_event relay)
  add_executable(${program} ${program}.c)
  target_include_directories(${program} PRIVATE ../examples)
  target_link_libraries(${program} WeftCL::WeftCL Threads::Threads)
endforeach()
add_run_test(checked.mistake --check missing_event "" "at main .missing_event.c:18.*wait list of #2\n.*weftcl: 1 finding")
add_run_test(checked.repaired "--check;--shuffle" missing_event --repaired "")
add_run_test(checked.race --check missing_barrier "" "weftcl: races: .*weftcl: 1 finding")
add_run_test(checked.race_repaired --check missing_barrier --repaired "")
add_run_test(checked.race_ignored "--check;--ignore=races:rev*" missing_barrier "" "")
add_run_test(checked.relay "--check=all,portability;--strict" relay --repaired "")
add_run_test(stand_in.mistake --as=nvidia forgotten_map "" "twice 21 is 21")
add_run_test(stand_in.repaired --as=nvidia forgotten_map --repaired "")
add_run_test(stats.relay --stats relay --repaired
             "kernel twice +1 .*\n#3 write buffer.*\n#2 user event[^\n]* for the callback of #3\n.*#4 twice")
foreach(example children events kernel_graph pipeline tiles)
  add_run_test(checked.${example} --check=all,portability ${example} "" "")
endforeach()

if(NOT CMAKE_CROSSCOMPILING AND NOT WIN32)
  add_executable(scale ../benches/scale.c)
  target_link_libraries(scale WeftCL::WeftCL)
  add_library(peak OBJECT ../benches/peak.c)
  target_link_libraries(peak WeftCL::WeftCL)
  find_program(CLINFO clinfo)
  find_package(GTest CONFIG QUIET)
endif()
if(GTest_FOUND)
  add_executable(google_test google_test.cpp)
  target_link_libraries(google_test WeftCL::WeftCL GTest::gtest_main)
  add_driver_test(checked.named_tests ${CMAKE_CURRENT_SOURCE_DIR}/named_tests.sh ${WEFTCL_COMMAND} ${CMAKE_CTEST_COMMAND}
                  $<TARGET_FILE:missing_barrier> $<TARGET_FILE:google_test>)
endif()
if(CLINFO)
  add_driver_test(clinfo ${CLINFO})
  set_tests_properties(clinfo PROPERTIES
    PASS_REGULAR_EXPRESSION "Device Name +WeftCL"
    FAIL_REGULAR_EXPRESSION ": error -?[0-9]+>;size mismatch")
endif()

if(WEFTCL_INSTALL AND NOT WIN32)
  foreach(way prefix deb)
    add_driver_test(install.${way} ${CMAKE_CURRENT_SOURCE_DIR}/install.sh ${way} ${PROJECT_BINARY_DIR})
    # Both write the vendor file in the build folder.
    set_tests_properties(install.${way} PROPERTIES RESOURCE_LOCK install)
  endforeach()
  find_program(PYTHON python3)
  if(PYTHON AND NOT CMAKE_CROSSCOMPILING)
    add_driver_test(install.wheel ${CMAKE_CURRENT_SOURCE_DIR}/wheel.sh ${PYTHON} -DWEFTCL_PROFILE=${WEFTCL_PROFILE}
                    -DWEFTCL_TARGET_DIR=${WEFTCL_TARGET_DIR})
  endif()
endif()
