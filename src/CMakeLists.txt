# A static library for each layer, from the sources in its folder, with the layers that it may use.
function(wootz_layer name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cc ${name}/ops/*.cc ${name}/kernels/*.cc ${name}/onnx/*/*.cc)
  add_library(wootz_${name} STATIC ${sources})
  target_include_directories(wootz_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(wootz_${name} PUBLIC ${ARGN})
endfunction()

wootz_layer(base Threads::Threads)
wootz_layer(ir wootz_base)
wootz_layer(passes wootz_ir)
wootz_layer(cpu wootz_ir)
wootz_layer(vulkan wootz_ir wootz::vulkan_headers wootz::volk ${CMAKE_DL_LIBS})
wootz_layer(runtime wootz_passes wootz_cpu wootz_vulkan)
wootz_layer(nn wootz_runtime)
wootz_layer(formats wootz_nn wootz::protozero)
wootz_layer(linalg wootz_runtime)
wootz_layer(api wootz_nn wootz_formats wootz_linalg)

target_link_libraries(wootz_cpu PRIVATE ${CMAKE_DL_LIBS})
target_link_libraries(wootz_linalg PRIVATE wootz::eigen)
target_include_directories(wootz_api PUBLIC ${PROJECT_SOURCE_DIR}/include)

wootz_embed_shaders(wootz_vulkan "${CMAKE_CURRENT_SOURCE_DIR}/vulkan/shaders")

set(version "WOOTZ_VERSION=\"${PROJECT_VERSION}\"")
set_source_files_properties(base/disk_cache.cc PROPERTIES COMPILE_DEFINITIONS ${version})
target_compile_definitions(wootz_api PRIVATE ${version})

# The vector routines, compiled once for each instruction set. `target` is Highway's name for it, or empty for
# the compiler's own.
function(wootz_instruction_set namespace name target)
  file(GLOB sources CONFIGURE_DEPENDS cpu/simd/*.cc)
  add_library(wootz_${namespace} OBJECT ${sources})
  target_link_libraries(wootz_${namespace} PRIVATE wootz_ir wootz::highway)
  target_compile_definitions(wootz_${namespace} PRIVATE
    WOOTZ_ISA=${namespace} WOOTZ_ISA_NAME="${name}" HWY_COMPILE_ONLY_STATIC HWY_DISABLE_PCLMUL_AES
    $<$<BOOL:${target}>:HWY_BASELINE_TARGETS=${target}>)
  # GCC would turn short copying loops into calls of memcpy.
  target_compile_options(wootz_${namespace} PRIVATE
    ${WOOTZ_VECTOR_OPTIMIZATION} -fno-trapping-math $<$<CXX_COMPILER_ID:GNU>:-fno-tree-loop-distribute-patterns>)
  target_sources(wootz_cpu PRIVATE $<TARGET_OBJECTS:wootz_${namespace}>)
endfunction()

if("${CMAKE_OSX_ARCHITECTURES}" STREQUAL "")
  set(architecture ${CMAKE_SYSTEM_PROCESSOR})
else()
  set(architecture ${CMAKE_OSX_ARCHITECTURES})
endif()
if(architecture MATCHES "^(x86_64|AMD64|amd64)$")
  wootz_instruction_set(avx2 AVX2 HWY_AVX2)
  wootz_instruction_set(avx512 AVX-512 HWY_AVX3)
  wootz_instruction_set(sse4 SSE4 HWY_SSE4)
elseif(architecture MATCHES "^(aarch64|arm64)$")
  wootz_instruction_set(neon NEON "")
  # Highway's pragma names this extension, of which no instruction is used. GCC would not inline a vector's
  # constructor into one that lacks it, such as std::array's.
  target_compile_options(wootz_neon PRIVATE $<$<CXX_COMPILER_ID:GNU>:-march=armv8-a+crypto>)
else()
  message(FATAL_ERROR "Wootz builds for one of x86-64 and AArch64, not for ${architecture}")
endif()

add_subdirectory(tensorflow)

wootz_share_headers(TARGETS wootz_base wootz_ir wootz_passes wootz_cpu wootz_vulkan wootz_runtime wootz_nn
                            wootz_formats wootz_api wootz_tensorflow)

# The one library. Nothing in it calls the C API, so the linker would not take that from an archive.
add_library(wootz SHARED tensorflow/exports/library.cc tensorflow/exports/models.cc
                         tensorflow/exports/replays.cc $<TARGET_OBJECTS:wootz_api>)
add_library(wootz::wootz ALIAS wootz)
target_include_directories(wootz INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(wootz PRIVATE wootz_api wootz_tensorflow)
wootz_export_only(wootz "wootz_*")
