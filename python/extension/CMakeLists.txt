find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(nanobind 3.1 CONFIG REQUIRED)

# In nanobind's split mode, the extension keeps to the stable ABI of Python 3.10. What depends on the
# interpreter's version is in the package nanobind-backend.
nanobind_add_module(_native module.cc BACKEND_MODULE nanobind_backend NB_DOMAIN wootz NB_SUPPRESS_WARNINGS)
target_link_libraries(_native PRIVATE wootz)

# It must get the libwootz beside it, which is the plugin's, whatever LD_LIBRARY_PATH has.
if(APPLE)
  set_target_properties(_native PROPERTIES INSTALL_RPATH @loader_path)
else()
  set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN)
  target_link_options(_native PRIVATE LINKER:--disable-new-dtags)
endif()

install(TARGETS _native LIBRARY DESTINATION wootz COMPONENT wheel EXCLUDE_FROM_ALL)
wootz_bundle_licence(nanobind "${nanobind_DIR}/../../nanobind-*.dist-info/licenses/*")
