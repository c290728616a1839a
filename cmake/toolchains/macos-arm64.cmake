# Builds for Apple silicon on Linux, with zig's clang, libc++ and headers of macOS. The result is for checks,
# not for users: it has a libc++ of its own. scripts/test-macos-build shows the use.
set(CMAKE_SYSTEM_NAME Darwin)
set(CMAKE_SYSTEM_VERSION 21) # macOS 12, the oldest that TensorFlow's wheels run on.
set(CMAKE_SYSTEM_PROCESSOR arm64)

find_program(WOOTZ_ZIG zig REQUIRED)
set(CMAKE_CXX_COMPILER "${WOOTZ_ZIG}" c++)
set(CMAKE_CXX_COMPILER_TARGET aarch64-macos.12.0)
set(CMAKE_CXX_LINKER_LAUNCHER "${CMAKE_CURRENT_LIST_DIR}/link-macos")
set(CMAKE_CXX_COMPILER_LAUNCHER "" CACHE STRING "zig has its own cache")
find_program(CMAKE_AR llvm-ar REQUIRED)
find_program(CMAKE_RANLIB llvm-ranlib REQUIRED)
file(REAL_PATH "${CMAKE_AR}" llvm_tools)
cmake_path(GET llvm_tools PARENT_PATH llvm_tools)
find_program(CMAKE_INSTALL_NAME_TOOL llvm-install-name-tool HINTS "${llvm_tools}" REQUIRED)

# As Apple's compiler does, refuse what the system's libc++ lacks in that release. And leave out the checks and
# the debugging information that zig adds unasked.
set(availability _LIBCPP_HAS_VENDOR_AVAILABILITY_ANNOTATIONS)
set(CMAKE_CXX_FLAGS_INIT "-U${availability} -D${availability}=1 -fno-sanitize=undefined -g0")
