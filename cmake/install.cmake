# The rules for `cmake --install`, CPack's .deb and the Python wheel. docs/install.md describes the results.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(WEFTCL_INSTALL_VENDORS "" CACHE STRING "Where the vendor file goes, if not into the prefix's etc/OpenCL/vendors")

install(FILES ${WEFTCL_LIBRARY} TYPE LIB)
install(PROGRAMS ${WEFTCL_COMMAND} TYPE BIN)
install(FILES include/weftcl.h TYPE INCLUDE)

if(SKBUILD)
  add_library(weftcl_pyopencl MODULE python/pyopencl_entry.c)
  target_link_libraries(weftcl_pyopencl ${CMAKE_DL_LIBS})
  install(TARGETS weftcl_pyopencl DESTINATION ${CMAKE_INSTALL_LIBDIR})
  # The loader in PyOpenCL's wheels also reads the vendor files beside it, and dlopen knows $ORIGIN.
  set(wheel_vendor_file ${PROJECT_BINARY_DIR}/installed/weftcl.icd)
  file(WRITE ${wheel_vendor_file} "$ORIGIN/../../weftcl/${CMAKE_INSTALL_LIBDIR}/libweftcl_pyopencl.so\n")
  install(FILES ${wheel_vendor_file} DESTINATION ${SKBUILD_PLATLIB_DIR}/pyopencl/.libs)
  install(FILES python/weftcl.pth python/_weftcl_site.py DESTINATION ${SKBUILD_PLATLIB_DIR})
  return()
endif()

configure_file(cmake/vendor-file.cmake.in vendor-file.cmake @ONLY)
install(SCRIPT ${PROJECT_BINARY_DIR}/vendor-file.cmake)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/WeftCL)
configure_package_config_file(cmake/WeftCLConfig.cmake.in WeftCLConfig.cmake INSTALL_DESTINATION ${package_folder}
                              PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(WeftCLConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/WeftCLConfig.cmake ${PROJECT_BINARY_DIR}/WeftCLConfigVersion.cmake
              cmake/WeftCLTargets.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/weftcl.pc.in weftcl.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/weftcl.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES LICENSE-APACHE LICENSE-MIT README.md DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/weftcl)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME weftcl)
set(CPACK_PACKAGE_CONTACT "The WeftCL developers" CACHE STRING "The package's maintainer")
set(CPACK_PACKAGE_DESCRIPTION "Programs load it through the ICD loader, beside other drivers.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_PACKAGE_PROVIDES opencl-icd)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "clinfo, ocl-icd-opencl-dev")
# If CPack looked for the libraries itself, it would add a script for ldconfig, which dpkg keeps after removal.
execute_process(COMMAND getconf GNU_LIBC_VERSION OUTPUT_VARIABLE libc ERROR_QUIET)
string(REGEX MATCH "[0-9.]+" libc "${libc}")
set(WEFTCL_GLIBC "${libc}" CACHE STRING "The version of glibc that the driver is built against")
# apt is content with any one that is installed, and else takes the first that it has.
set(clangs "clang (>= 1:15)")
foreach(version RANGE 15 30)
  string(APPEND clangs " | clang-${version}")
endforeach()
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= ${WEFTCL_GLIBC}), libgcc-s1, ocl-icd-libopencl1 | libopencl1, ${clangs}"
    CACHE STRING "What the package depends on")
# With DESTDIR, the vendor file gets the library's final path and not that of the staging folder.
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)
include(CPack)
