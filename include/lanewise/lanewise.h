/* Lanewise: CPU tensor kernels that give the same bits on every machine with FMA.
 *
 * Conventions that hold for the whole API:
 * - A descriptor begins with its own size, and a field left at zero takes its default. Write
 *   `lw_dense_desc desc = {sizeof desc};` and set what you need.
 * - Strides count elements, never bytes, and are not negative. Element alignment is enough.
 * - A call checks everything before it writes. If it fails, outputs are untouched and
 *   lw_last_error() names the cause.
 * - No call keeps a pointer that it was given, unless its comment says so.
 * - Every call may be made from many threads at once, except that an object must outlive its use.
 */
#ifndef LANEWISE_LANEWISE_H
#define LANEWISE_LANEWISE_H

#include <lanewise/activation.h>
#include <lanewise/attention.h>
#include <lanewise/base.h>
#include <lanewise/context.h>
#include <lanewise/conv.h>
#include <lanewise/cpu.h>
#include <lanewise/dense.h>
#include <lanewise/diagnostics.h>
#include <lanewise/elementwise.h>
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
