# Each TEST(name) or MISTAKE(name, ...) in a file becomes the test file.name, which runs in a process of its own.
foreach(file arguments command_buffers events host images memory mistakes native order scheduling shuffle sources svm)
  add_executable(test_${file} ${file}.c)
  target_include_directories(test_${file} PRIVATE ../examples)
  target_link_libraries(test_${file} weftcl Threads::Threads m)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file}.c)
  file(READ ${file}.c source)
  string(REGEX MATCHALL "\n(TEST|MISTAKE)\\([a-z0-9_]+" cases "${source}")
  foreach(case ${cases})
    string(REGEX REPLACE ".*\\(" "" name "${case}")
    add_driver_test(${file}.${name} test_${file} ${name})
  endforeach()
endforeach()

add_executable(test_bindings bindings.cpp)
target_link_libraries(test_bindings weftcl)
add_driver_test(bindings test_bindings)

# The command is built with the driver. It exits with 1 on a finding.
cmake_path(REPLACE_FILENAME WEFTCL_LIBRARY weftcl OUTPUT_VARIABLE weftcl_command)
add_executable(missing_event missing_event.c)
target_include_directories(missing_event PRIVATE ../examples)
target_link_libraries(missing_event weftcl)
add_driver_test(checked.mistake ${weftcl_command} run --check -- $<TARGET_FILE:missing_event>)
set_tests_properties(checked.mistake PROPERTIES PASS_REGULAR_EXPRESSION "wait list of #2\n.*weftcl: 1 finding")
add_driver_test(checked.repaired ${weftcl_command} run --check --shuffle -- $<TARGET_FILE:missing_event> --repaired)
foreach(example events kernel_graph pipeline tiles)
  add_driver_test(checked.${example} ${weftcl_command} run --check=order,memory,stall -- $<TARGET_FILE:${example}>)
endforeach()

add_executable(scale ../benches/scale.c)
target_link_libraries(scale weftcl)

find_program(CLINFO clinfo)
if(CLINFO)
  add_driver_test(clinfo ${CLINFO})
  set_tests_properties(clinfo PROPERTIES
    PASS_REGULAR_EXPRESSION "Device Name +WeftCL"
    FAIL_REGULAR_EXPRESSION ": error -?[0-9]+>;size mismatch")
endif()
