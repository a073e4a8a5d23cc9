# The targets that other projects use, whether the driver is installed or built with them.
# It needs WEFTCL_LIBRARY, WEFTCL_COMMAND and WEFTCL_INCLUDE_DIR.
if(TARGET WeftCL::Driver)
  return()
endif()

add_library(WeftCL::Driver SHARED IMPORTED GLOBAL)
set_target_properties(WeftCL::Driver PROPERTIES IMPORTED_LOCATION "${WEFTCL_LIBRARY}" IMPORTED_SONAME libweftcl.so)
target_include_directories(WeftCL::Driver INTERFACE "${WEFTCL_INCLUDE_DIR}")

add_executable(WeftCL::Command IMPORTED GLOBAL)
set_target_properties(WeftCL::Command PROPERTIES IMPORTED_LOCATION "${WEFTCL_COMMAND}")

# A machine may have OpenCL's headers but no loader, or neither.
find_package(OpenCL QUIET)
if(OpenCL_INCLUDE_DIR)
  target_include_directories(WeftCL::Driver INTERFACE "${OpenCL_INCLUDE_DIR}")
endif()
if(OpenCL_FOUND)
  add_library(WeftCL::WeftCL INTERFACE IMPORTED GLOBAL)
  target_include_directories(WeftCL::WeftCL INTERFACE "${WEFTCL_INCLUDE_DIR}" "${OpenCL_INCLUDE_DIR}")
  target_link_libraries(WeftCL::WeftCL INTERFACE "${OpenCL_LIBRARY}")
endif()

foreach(weftcl_target WeftCL::Driver WeftCL::Command WeftCL::WeftCL)
  if(TARGET weftcl_driver AND TARGET ${weftcl_target})
    add_dependencies(${weftcl_target} weftcl_driver)
  endif()
endforeach()
