/* Saved layers. One runs on any tier of either architecture, and in every later release. */
#ifndef LANEWISE_SAVED_H
#define LANEWISE_SAVED_H

#include <lanewise/layer.h>

LW_C_BEGIN

enum {
  /* Run from the bytes where they lie, rather than from a copy. A file is mapped read-only; it may
   * then be replaced or removed, but not written to. Memory must be LW_LAYER_ALIGNMENT-aligned, and
   * stay unchanged until the layer is destroyed. */
  LW_LOAD_IN_PLACE = 1,
  /* Do not read every byte to verify the checksum. Damage may then give wrong results, but still
   * never an access out of bounds. */
  LW_LOAD_SKIP_CHECKSUM = 2
};

/* Writes a file atomically: `path` keeps what it had unless the whole layer reaches the disk. On
 * Windows, every path that the library takes is UTF-8. */
LW_API lw_status lw_layer_save(const lw_layer* layer, const char* path);

/* Writes the same bytes to `memory`, at any alignment. `size` is at least the layer's saved_size.
 */
LW_API lw_status lw_layer_save_to_memory(const lw_layer* layer, void* memory, size_t size);

/* These create a layer, which the caller must destroy. `flags` are LW_LOAD_* bits. Damage gives
 * LW_CORRUPT, and a later release's format LW_UNSUPPORTED. `size` is exactly the saved size. */
LW_API lw_status lw_layer_load(const char* path, uint64_t flags, lw_layer** layer);
LW_API lw_status lw_layer_load_from_memory(const void* memory, size_t size, uint64_t flags,
                                           lw_layer** layer);

LW_C_END

#endif
