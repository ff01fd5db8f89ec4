#pragma once

// Has libcaulk tell the simulated GPU of all of its blocks. It is in libblock_feed.so.
extern "C" void caulk_feed_blocks_to_simulated_gpu();
