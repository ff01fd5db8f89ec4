// Takes over the large writes that append zeros to a file in the store, and leaves holes for them.
#pragma once

#include "tools/simulated_gpu/shadow/thread.hpp"
#include "tools/simulated_gpu/shadow/tree.hpp"

namespace caulk::shadow {

void on_write(const Tree& tree, Call& call);
void on_writev(const Tree& tree, Call& call);
void on_sendfile(const Tree& tree, Call& call);

}  // namespace caulk::shadow
