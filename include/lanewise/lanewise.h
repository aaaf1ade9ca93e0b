/* Lanewise: CPU tensor kernels that give the same bits on every machine with FMA.
 *
 * These rules hold for every declaration, whose own comment gives only what differs.
 *
 * Descriptors
 * - Each begins with its size, and a field left at zero takes its default. Write
 *   `lw_dense_desc desc = {.struct_size = sizeof desc};` and set what you need. Leave at zero
 *   whatever does not apply, such as entries past a rank.
 * - Set struct_size too in a struct that the library fills in.
 * Units
 * - Sizes and strides count elements, unless they are a size_t or named as bytes. None is
 *   negative, and element alignment is enough. Text is UTF-8, and ends in a zero.
 * Ownership
 * - No call keeps a pointer that it was given, or frees one. Whatever a *_create, *_start or *_load
 *   call makes, the caller ends with the matching *_destroy.
 * Aliasing
 * - Inputs may overlap each other. What a call writes overlaps nothing else that it is given,
 * though different columns of one wider tensor do not count as overlapping. Calls check this.
 * Threads
 * - Any calls may be made at once, on the same contexts and layers, but not with the same output or
 *   workspace, and not while an object of theirs is being destroyed. A 64 KiB stack is enough.
 * Errors
 * - A call checks everything before it writes. If it fails, its outputs and handles are untouched
 *   and lw_last_error() names the cause. Only LW_NOT_FINITE can come after the output is written.
 * Growth
 * - Structs with a struct_size grow only at their end, and the others never do. A later library
 *   takes the shorter struct. An earlier one leaves a result's extra fields as they were, and gives
 *   LW_UNSUPPORTED for a descriptor that sets a field, a constant or a flag that it does not know.
 */
#ifndef LANEWISE_LANEWISE_H
#define LANEWISE_LANEWISE_H

#include <lanewise/activation.h>
#include <lanewise/attention.h>
#include <lanewise/axis.h>
#include <lanewise/base.h>
#include <lanewise/bytes.h>
#include <lanewise/chain.h>
#include <lanewise/context.h>
#include <lanewise/conv.h>
#include <lanewise/cpu.h>
#include <lanewise/dense.h>
#include <lanewise/diagnostics.h>
#include <lanewise/elementwise.h>
#include <lanewise/formula.h>
#include <lanewise/gradient.h>
#include <lanewise/layer.h>
#include <lanewise/layout.h>
#include <lanewise/matmul.h>
#include <lanewise/normalize.h>
#include <lanewise/pool.h>
#include <lanewise/quantize.h>
#include <lanewise/saved.h>
#include <lanewise/tensor.h>
#include <lanewise/window.h>

#endif
