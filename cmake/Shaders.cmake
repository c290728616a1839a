# Compiles shaders to SPIR-V and embeds them.
include_guard(GLOBAL)

find_program(WOOTZ_GLSLANG NAMES glslangValidator glslang DOC "The compiler of shaders")
if(NOT WOOTZ_GLSLANG)
  message(FATAL_ERROR "Wootz needs glslang to compile its shaders. Install it with\n"
                      "  apt-get install glslang-tools    (Debian, Ubuntu)\n"
                      "  brew install glslang    (macOS)")
endif()

# Adds each NAME.comp of `folder` to `target`, with the function `shaders` of vulkan/shaders.h, which lists
# them. Each has a source file of its own, so that a change to one compiles nothing else.
function(wootz_embed_shaders target folder)
  file(GLOB shaders CONFIGURE_DEPENDS "${folder}/*.comp")
  set(generated "${CMAKE_CURRENT_BINARY_DIR}/shaders")
  foreach(shader IN LISTS shaders)
    get_filename_component(name "${shader}" NAME_WE)
    set(words "${generated}/${name}.words")
    add_custom_command(
      OUTPUT "${words}"
      COMMAND "${WOOTZ_GLSLANG}" --quiet --target-env vulkan1.2 "-I${folder}" -x -o "${words}"
              --depfile "${words}.d" "${shader}"
      DEPENDS "${shader}"
      DEPFILE "${words}.d"
      COMMENT "Compiling the shader ${name}"
      VERBATIM)
    file(CONFIGURE OUTPUT "${generated}/${name}.comp.cc" @ONLY CONTENT [[
#include <cstddef>
#include <cstdint>
namespace wootz::vulkan {
extern const uint32_t @name@_words[] = {
#include "@name@.words"
};
extern const size_t @name@_bytes = sizeof @name@_words;
}
]])
    target_sources(${target} PRIVATE "${generated}/${name}.comp.cc" "${words}")
    string(APPEND declarations "extern const uint32_t ${name}_words[];\nextern const size_t ${name}_bytes;\n")
    string(APPEND entries "    {\"${name}\", ${name}_words, ${name}_bytes},\n")
  endforeach()

  file(CONFIGURE OUTPUT "${generated}/shaders.cc" @ONLY CONTENT [[
#include "vulkan/shaders.h"
namespace wootz::vulkan {
@declarations@
std::span<const Shader> shaders() {
  static const Shader all[] = {
@entries@  };
  return all;
}
}
]])
  target_sources(${target} PRIVATE "${generated}/shaders.cc")
endfunction()
