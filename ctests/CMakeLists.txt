set(WEFTCL_TEST_WRAPPER "" CACHE STRING "A command, as a list, under which the cases of the C tests run")

# Each TEST(name) or MISTAKE(name, ...) in a file becomes the test file.name, which runs in a process of its own.
foreach(file addresses arguments builds command_buffers errors events failures host images lifetimes limits memory
             mistakes native old_headers order scheduling shortage shuffle sources stress sub_groups svm unified
             unified_mistakes)
  add_executable(test_${file} ${file}.c)
  target_include_directories(test_${file} PRIVATE ../examples)
  target_link_libraries(test_${file} WeftCL::WeftCL Threads::Threads ${CMAKE_DL_LIBS} m)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file}.c)
  file(READ ${file}.c source)
  string(REGEX MATCHALL "\n(TEST|MISTAKE)\\([a-z0-9_]+" cases "${source}")
  foreach(case ${cases})
    string(REGEX REPLACE ".*\\(" "" name "${case}")
    add_driver_test(${file}.${name} ${WEFTCL_TEST_WRAPPER} $<TARGET_FILE:test_${file}> ${name})
  endforeach()
endforeach()

set(locale_test host.the_hosts_locale_is_neither_used_nor_changed)
add_test(NAME make_a_locale COMMAND localedef -i de_DE -f ISO-8859-1 ${CMAKE_CURRENT_BINARY_DIR}/de_DE)
set_property(TEST make_a_locale PROPERTY FIXTURES_SETUP locale)
set_property(TEST ${locale_test} PROPERTY FIXTURES_REQUIRED locale)
set_property(TEST ${locale_test} APPEND PROPERTY ENVIRONMENT LOCPATH=${CMAKE_CURRENT_BINARY_DIR})

# With no loader in between.
add_executable(direct ../examples/tiles.c)
target_link_libraries(direct WeftCL::Driver)
add_driver_test(linked_directly direct)

if(TARGET halo)
  add_driver_test(two_ranks ${CMAKE_CURRENT_SOURCE_DIR}/ranks.sh ${MPIEXEC_EXECUTABLE} $<TARGET_FILE:halo>
                  ${WEFTCL_COMMAND})
  set_tests_properties(two_ranks PROPERTIES SKIP_RETURN_CODE 77 PROCESSORS 2)
endif()

add_executable(test_bindings bindings.cpp)
target_link_libraries(test_bindings WeftCL::WeftCL)
add_driver_test(bindings test_bindings)

# The command exits with 1 on a finding.
add_executable(missing_event missing_event.c)
target_include_directories(missing_event PRIVATE ../examples)
target_link_libraries(missing_event WeftCL::WeftCL)
add_driver_test(checked.mistake ${WEFTCL_COMMAND} run --check -- $<TARGET_FILE:missing_event>)
set_tests_properties(checked.mistake PROPERTIES PASS_REGULAR_EXPRESSION "wait list of #2\n.*weftcl: 1 finding")
add_driver_test(checked.repaired ${WEFTCL_COMMAND} run --check --shuffle -- $<TARGET_FILE:missing_event> --repaired)
add_executable(missing_barrier missing_barrier.c)
target_include_directories(missing_barrier PRIVATE ../examples)
target_link_libraries(missing_barrier WeftCL::WeftCL)
add_driver_test(checked.race ${WEFTCL_COMMAND} run --check -- $<TARGET_FILE:missing_barrier>)
set_tests_properties(checked.race PROPERTIES PASS_REGULAR_EXPRESSION "weftcl: races: .*weftcl: 1 finding")
add_driver_test(checked.race_repaired ${WEFTCL_COMMAND} run --check -- $<TARGET_FILE:missing_barrier> --repaired)
add_driver_test(checked.race_ignored ${WEFTCL_COMMAND} run --check --ignore races:rev* -- $<TARGET_FILE:missing_barrier>)
add_executable(relay relay.c)
target_include_directories(relay PRIVATE ../examples)
target_link_libraries(relay WeftCL::WeftCL)
add_driver_test(checked.relay ${WEFTCL_COMMAND} run --check --strict -- $<TARGET_FILE:relay> --repaired)
add_driver_test(stats.relay ${WEFTCL_COMMAND} run --stats -- $<TARGET_FILE:relay> --repaired)
set_tests_properties(stats.relay PROPERTIES PASS_REGULAR_EXPRESSION
  "kernel twice +1 .*\n#3 write buffer[^\n]*\n#2 user event[^\n]* for the callback of #3\n#4 twice")
foreach(example events kernel_graph pipeline tiles)
  add_driver_test(checked.${example} ${WEFTCL_COMMAND} run --check -- $<TARGET_FILE:${example}>)
endforeach()

add_executable(scale ../benches/scale.c)
target_link_libraries(scale WeftCL::WeftCL)

find_program(CLINFO clinfo)
if(CLINFO)
  add_driver_test(clinfo ${CLINFO})
  set_tests_properties(clinfo PROPERTIES
    PASS_REGULAR_EXPRESSION "Device Name +WeftCL"
    FAIL_REGULAR_EXPRESSION ": error -?[0-9]+>;size mismatch")
endif()

if(WEFTCL_INSTALL)
  foreach(way prefix deb)
    add_driver_test(install.${way} ${CMAKE_CURRENT_SOURCE_DIR}/install.sh ${way} ${PROJECT_BINARY_DIR})
    # Both write the vendor file in the build folder.
    set_tests_properties(install.${way} PROPERTIES RESOURCE_LOCK install)
  endforeach()
endif()
