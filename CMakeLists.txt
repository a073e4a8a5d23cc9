cmake_minimum_required(VERSION 3.21)
file(STRINGS Cargo.toml version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" version "${version}")
project(WeftCL VERSION ${version} LANGUAGES C DESCRIPTION "An OpenCL driver for CPUs")

set(WEFTCL_PROFILE release CACHE STRING "The Cargo profile: release or dev")
set(WEFTCL_CARGO_FLAGS "" CACHE STRING "More arguments for cargo build")
set(WEFTCL_TARGET "" CACHE STRING "Cargo's target triple, to build for another machine")
set(WEFTCL_TARGET_DIR ${PROJECT_SOURCE_DIR}/target CACHE PATH "Where Cargo builds")
option(WEFTCL_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})
option(WEFTCL_INSTALL "Add the rules to install and package the driver" ${PROJECT_IS_TOP_LEVEL})

find_program(CARGO cargo HINTS $ENV{HOME}/.cargo/bin REQUIRED)

string(REGEX REPLACE "^dev$" debug profile_folder ${WEFTCL_PROFILE})
set(cargo_output ${WEFTCL_TARGET_DIR}/${profile_folder})
if(WEFTCL_TARGET)
  set(cargo_output ${WEFTCL_TARGET_DIR}/${WEFTCL_TARGET}/${profile_folder})
  list(APPEND WEFTCL_CARGO_FLAGS --target ${WEFTCL_TARGET})
endif()
set(library_name libweftcl.so)
if(WIN32)
  set(library_name weftcl.dll)
endif()
set(WEFTCL_LIBRARY ${cargo_output}/${library_name} CACHE INTERNAL "")
set(WEFTCL_COMMAND ${cargo_output}/weftcl${CMAKE_EXECUTABLE_SUFFIX} CACHE INTERNAL "")
add_custom_target(weftcl_driver ALL
  COMMAND ${CARGO} build --locked --profile ${WEFTCL_PROFILE} --target-dir ${WEFTCL_TARGET_DIR} ${WEFTCL_CARGO_FLAGS}
  BYPRODUCTS ${WEFTCL_LIBRARY} ${WEFTCL_COMMAND}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  USES_TERMINAL)

# With OCL_ICD_VENDORS set to this folder, the loader finds the built driver and no other.
set(WEFTCL_VENDORS ${PROJECT_BINARY_DIR}/vendors CACHE INTERNAL "")
configure_file(icd/weftcl.icd.in ${WEFTCL_VENDORS}/weftcl.icd @ONLY)

set(WEFTCL_INCLUDE_DIR ${PROJECT_SOURCE_DIR}/include)
include(cmake/WeftCLTargets.cmake)

if(WEFTCL_INSTALL AND NOT WIN32)
  include(cmake/install.cmake)
endif()

if(WEFTCL_TESTS)
  enable_language(CXX)
  enable_testing()
  find_package(OpenCL REQUIRED)
  find_package(Threads REQUIRED)
  add_compile_options(-O1 -g -Wall -Wextra -Werror)
  if(WIN32)
    add_link_options(-static)
  endif()

  set(test_seconds 120)
  if(WEFTCL_TEST_WRAPPER)
    set(test_seconds 600)
  endif()

  # A test that runs COMMAND on the built driver.
  function(add_driver_test name)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES
      TIMEOUT ${test_seconds}
      ENVIRONMENT "OCL_ICD_VENDORS=${WEFTCL_VENDORS};WEFTCL_CACHE=${PROJECT_BINARY_DIR}/cache;WEFTCL_LOG=errors")
  endfunction()

  add_subdirectory(examples)
  add_subdirectory(ctests)
endif()
