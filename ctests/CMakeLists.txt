# Each TEST(name) in a file becomes the test file.name, which runs in a process of its own.
foreach(file arguments command_buffers events host images memory native scheduling sources svm)
  add_executable(test_${file} ${file}.c)
  target_include_directories(test_${file} PRIVATE ../examples)
  target_link_libraries(test_${file} weftcl Threads::Threads m)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file}.c)
  file(STRINGS ${file}.c cases REGEX "^TEST\\(")
  foreach(case ${cases})
    string(REGEX REPLACE "^TEST\\(([a-z0-9_]+)\\).*" "\\1" name "${case}")
    add_driver_test(${file}.${name} test_${file} ${name})
  endforeach()
endforeach()

add_executable(test_bindings bindings.cpp)
target_link_libraries(test_bindings weftcl)
add_driver_test(bindings test_bindings)

find_program(CLINFO clinfo)
if(CLINFO)
  add_driver_test(clinfo ${CLINFO})
  set_tests_properties(clinfo PROPERTIES
    PASS_REGULAR_EXPRESSION "Device Name +WeftCL"
    FAIL_REGULAR_EXPRESSION ": error -?[0-9]+>;size mismatch")
endif()
