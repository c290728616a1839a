#include "cpu/profile.h"

#include "base/profile_capture.h"
#include "base/text.h"

namespace wootz::cpu::profile {

Timer* timer_for(const ir::Graph& graph, const ir::Node& node, bool is_in_loop) {
  if (!wootz::profile::is_on()) return nullptr;
  return &wootz::profile::timer(text(is_in_loop ? wootz::profile::kInLoop : "", node.label(), ' ',
                                     graph.shape(node.operands[0]), " to ", node.results[0].shape.value()));
}

}  // namespace wootz::cpu::profile
