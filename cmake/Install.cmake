# `cmake --install` gives the native library, with its headers and the files that find it. Each names the
# others by a relative path, so the prefix may be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

install(TARGETS wootz EXPORT wootz INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/wootz TYPE INCLUDE)

# The library has no dependency that its users must find, so the exported target is the whole package.
set(package "${CMAKE_INSTALL_LIBDIR}/cmake/wootz")
install(EXPORT wootz NAMESPACE wootz:: FILE wootzConfig.cmake DESTINATION "${package}")
write_basic_package_version_file(wootzConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/wootzConfigVersion.cmake" DESTINATION "${package}")

file(RELATIVE_PATH library_to_headers "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
file(CONFIGURE OUTPUT wootz.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${libdir}/@library_to_headers@

Name: wootz
Description: @PROJECT_DESCRIPTION@
Version: @PROJECT_VERSION@
Cflags: -I${includedir}
Libs: -L${libdir} -lwootz
]])
install(FILES "${PROJECT_BINARY_DIR}/wootz.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

# The wheel's files, relative to site-packages. They are installed only if the component is named.
install(TARGETS wootz LIBRARY DESTINATION wootz COMPONENT wheel EXCLUDE_FROM_ALL)
install(TARGETS wootz_plugin LIBRARY DESTINATION tensorflow-plugins COMPONENT wheel EXCLUDE_FROM_ALL)

# The engine looks for Vulkan beside itself first, so a wheel that has MoltenVK there needs nothing else.
set(WOOTZ_MOLTENVK_DIR "" CACHE PATH "What scripts/download-moltenvk has filled, to put into the wheel")
if(SKBUILD AND WOOTZ_MOLTENVK_DIR)
  foreach(file libMoltenVK.dylib licenses/LICENSE)
    if(NOT EXISTS "${WOOTZ_MOLTENVK_DIR}/${file}")
      message(FATAL_ERROR "WOOTZ_MOLTENVK_DIR is ${WOOTZ_MOLTENVK_DIR}, which has no ${file}")
    endif()
  endforeach()
  install(PROGRAMS "${WOOTZ_MOLTENVK_DIR}/libMoltenVK.dylib" DESTINATION wootz COMPONENT wheel EXCLUDE_FROM_ALL)
  install(DIRECTORY "${WOOTZ_MOLTENVK_DIR}/licenses/" DESTINATION "${SKBUILD_METADATA_DIR}/licenses/MoltenVK"
          COMPONENT wheel EXCLUDE_FROM_ALL)
endif()
