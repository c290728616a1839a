#pragma once

// The one kernel behind all the plugin's ops: it imports its node, and has the runtime run the result.
namespace wootz::tensorflow {

void register_kernel(const char* op);

}  // namespace wootz::tensorflow
