# The header-only libraries that the engine is built with, each as a target wootz::<name>. An installed
# copy is preferred, then a download of a pinned commit or tag. None is published on PyPI by its makers.
include_guard(GLOBAL)

# Checks `commit` of `repository` out into `folder`, and sets `error` to git's complaint or to "".
# FetchContent would end the configuration with a page of its own log instead of a package to install.
function(_wootz_download repository commit folder error)
  set(${error} "" PARENT_SCOPE)
  if(EXISTS "${folder}")
    return()
  endif()
  find_package(Git QUIET)
  if(NOT Git_FOUND)
    set(${error} "git is not installed" PARENT_SCOPE)
    return()
  endif()

  # Work under another name, so that an interrupted download is never taken for a whole one.
  set(partial "${folder}.partial")
  file(REMOVE_RECURSE "${partial}")
  file(MAKE_DIRECTORY "${partial}")
  foreach(step "init" "fetch;--depth=1;${repository};${commit}" "checkout;--detach;FETCH_HEAD")
    execute_process(
      COMMAND "${CMAKE_COMMAND}" -E env GIT_TERMINAL_PROMPT=0 "${GIT_EXECUTABLE}" ${step}
      WORKING_DIRECTORY "${partial}"
      TIMEOUT 120
      RESULT_VARIABLE status
      OUTPUT_QUIET
      ERROR_VARIABLE complaint
      ERROR_STRIP_TRAILING_WHITESPACE)
    if(NOT status EQUAL 0)
      file(REMOVE_RECURSE "${partial}")
      set(${error} "git: ${status}: ${complaint}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  file(RENAME "${partial}" "${folder}")
endfunction()

# A wheel carries the licence of each library in its binaries: the files that the patterns after `name` match.
function(wootz_bundle_licence name)
  if(NOT SKBUILD)
    return()
  endif()
  file(GLOB texts LIST_DIRECTORIES false ${ARGN})
  if(NOT texts)
    message(WARNING "The licence of ${name} was not found. Add it before you give this wheel out.")
  endif()
  install(FILES ${texts} DESTINATION "${SKBUILD_METADATA_DIR}/licenses/${name}" COMPONENT wheel EXCLUDE_FROM_ALL)
endfunction()

# Defines wootz::<name>. HEADER identifies a copy, which may be in the system's folder SUFFIX. INCLUDES is the
# folder of headers in REPOSITORY, and APT and BREW are the packages that install it.
# WOOTZ_<NAME>_INCLUDE_DIR selects another copy.
function(_wootz_header_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "HEADER;SUFFIX;REPOSITORY;COMMIT;INCLUDES;APT;BREW" "")
  string(TOUPPER "WOOTZ_${name}_INCLUDE_DIR" variable)
  find_path(${variable} "${arg_HEADER}" PATH_SUFFIXES ${arg_SUFFIX} DOC "The folder that holds ${arg_HEADER}")
  set(includes "${${variable}}")

  if(NOT includes)
    set(folder "${CMAKE_BINARY_DIR}/downloads/${name}-${arg_COMMIT}")
    message(STATUS "${name} is not installed; using ${arg_REPOSITORY} at ${arg_COMMIT}")
    _wootz_download("${arg_REPOSITORY}" "${arg_COMMIT}" "${folder}" error)
    if(error)
      message(FATAL_ERROR "Wootz needs the headers of ${name}. Install them with\n"
                          "  apt-get install ${arg_APT}    (Debian, Ubuntu)\n"
                          "  brew install ${arg_BREW}    (macOS)\n"
                          "They could not be downloaded either: ${error}")
    endif()
    set(includes "${folder}/${arg_INCLUDES}")
  endif()

  # The project's root holds the headers or their folder. Homebrew links to it, and Debian has a place of its own.
  file(REAL_PATH "${includes}/${arg_HEADER}" header)
  string(REGEX REPLACE "(/include(/${arg_SUFFIX})?)?/${arg_HEADER}$" "" root "${header}")
  wootz_bundle_licence(${name} "${root}/LICENSE*" "${root}/COPYING*" "${root}/share/doc/${arg_APT}/copyright")

  # The headers of an imported target are system headers, so their warnings are not ours.
  add_library(wootz::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(wootz::${name} INTERFACE "${includes}")
endfunction()

# These pins are the oldest releases that must work: those of Debian 12.
_wootz_header_library(highway
  HEADER hwy/highway.h
  REPOSITORY https://github.com/google/highway.git
  COMMIT 58746ca5b9f9444a2a3549704602ecc6239f8f41 # 1.0.3
  INCLUDES .
  APT libhwy-dev
  BREW highway)

_wootz_header_library(protozero
  HEADER protozero/pbf_reader.hpp
  REPOSITORY https://github.com/mapbox/protozero.git
  COMMIT f379578a3f7c8162aac0ac31c2696de09a5b5f93 # 1.7.1
  INCLUDES include
  APT libprotozero-dev
  BREW protozero)

_wootz_header_library(eigen
  HEADER Eigen/Core
  SUFFIX eigen3
  REPOSITORY https://gitlab.com/libeigen/eigen.git
  COMMIT 3.4.0
  INCLUDES .
  APT libeigen3-dev
  BREW eigen)

# These two go in step. Debian 12's 1.3.239 works as well.
_wootz_header_library(vulkan_headers
  HEADER vulkan/vulkan_core.h
  REPOSITORY https://github.com/KhronosGroup/Vulkan-Headers.git
  COMMIT vulkan-sdk-1.3.275.0
  INCLUDES include
  APT libvulkan-dev
  BREW vulkan-headers)

_wootz_header_library(volk
  HEADER volk.c
  REPOSITORY https://github.com/zeux/volk.git
  COMMIT vulkan-sdk-1.3.275.0
  INCLUDES .
  APT libvulkan-volk-dev
  BREW vulkan-volk)
