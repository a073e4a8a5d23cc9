# Another project that tests its programs on WeftCL: an installed one, or that of the repository WEFTCL_URL.
cmake_minimum_required(VERSION 3.21)
project(Consumer LANGUAGES C)

if(WEFTCL_URL)
  include(FetchContent)
  FetchContent_Declare(WeftCL GIT_REPOSITORY ${WEFTCL_URL} GIT_TAG main)
  FetchContent_MakeAvailable(WeftCL)
else()
  find_package(WeftCL 0.1 REQUIRED)
endif()

enable_testing()
add_executable(through_the_loader kernel_graph.c)
target_link_libraries(through_the_loader WeftCL::WeftCL)
add_test(NAME through_the_loader COMMAND WeftCL::Command run --check -- $<TARGET_FILE:through_the_loader>)

add_executable(linked_directly kernel_graph.c)
target_link_libraries(linked_directly WeftCL::Driver)
add_test(NAME linked_directly COMMAND linked_directly)
