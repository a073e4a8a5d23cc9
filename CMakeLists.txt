cmake_minimum_required(VERSION 3.21)
project(WeftCL VERSION 0.1.0 LANGUAGES C)

set(WEFTCL_PROFILE release CACHE STRING "The Cargo profile: release or dev")
set(WEFTCL_CARGO_FLAGS "" CACHE STRING "More arguments for cargo build")
option(WEFTCL_TESTS "Build the tests and examples" ${PROJECT_IS_TOP_LEVEL})

find_program(CARGO cargo HINTS $ENV{HOME}/.cargo/bin REQUIRED)
find_package(OpenCL REQUIRED)

string(REGEX REPLACE "^dev$" debug profile_folder ${WEFTCL_PROFILE})
set(WEFTCL_LIBRARY ${PROJECT_SOURCE_DIR}/target/${profile_folder}/libweftcl.so)
add_custom_target(weftcl_driver ALL
  COMMAND ${CARGO} build --locked --profile ${WEFTCL_PROFILE} --target-dir ${PROJECT_SOURCE_DIR}/target
          ${WEFTCL_CARGO_FLAGS}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  USES_TERMINAL)

# With OCL_ICD_VENDORS set to this folder, the loader finds the built driver and no other.
set(WEFTCL_VENDORS ${PROJECT_BINARY_DIR}/vendors)
configure_file(icd/weftcl.icd.in ${WEFTCL_VENDORS}/weftcl.icd @ONLY)

add_library(weftcl INTERFACE)
target_include_directories(weftcl INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(weftcl INTERFACE OpenCL::OpenCL)
add_dependencies(weftcl weftcl_driver)

if(WEFTCL_TESTS)
  enable_language(CXX)
  enable_testing()
  find_package(Threads REQUIRED)
  add_compile_options(-O1 -Wall -Wextra -Werror)

  # A test that runs COMMAND on the built driver.
  function(add_driver_test name)
    add_test(NAME ${name} COMMAND ${ARGN})
    set_tests_properties(${name} PROPERTIES
      TIMEOUT 120
      ENVIRONMENT "OCL_ICD_VENDORS=${WEFTCL_VENDORS};WEFTCL_CACHE=${PROJECT_BINARY_DIR}/cache;WEFTCL_LOG=errors")
  endfunction()

  add_subdirectory(examples)
  add_subdirectory(ctests)
endif()
