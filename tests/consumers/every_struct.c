/* Uses every struct that has a struct_size. Each ends at an inaccessible page, so a library whose
 * own is longer faults if it reads or writes past the caller's. */
#define _DEFAULT_SOURCE /* NOLINT(bugprone-reserved-identifier): for MAP_ANONYMOUS. */
#include <lanewise/lanewise.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void* guarded(size_t size) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED || mprotect(memory + page, page, PROT_NONE) != 0) exit(2);
  return memcpy(memory + page - size, &size, sizeof size);
}

static void expect(int holds, int line) {
  if (holds) return;
  printf("line %d: %s\n", line, lw_last_error());
  exit(1);
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are names. */
#define NEW(Struct, name) Struct* const name = guarded(sizeof(Struct))
#define EXPECT(condition) expect(condition, __LINE__)
#define OK(call) EXPECT((call) == LW_OK)

static const float kX[4] = {1, 2, 3, 4};
static const lw_tensor kRow = {kX, 4, LW_TYPE_F32, {1, 1, 1, 4}, {0}};
static const lw_tensor kColumn = {kX, 4, LW_TYPE_F32, {1, 1, 4, 1}, {0}};
static float y[16];

/* Runs a layer over `pixels` of kX, and destroys it. */
static void run_layer(const lw_context* context, lw_layer* layer, int64_t pixels,
                      const char* operation) {
  NEW(lw_run_desc, run);
  NEW(lw_plan, plan);
  NEW(lw_layer_info, info);
  run->batch = 1;
  run->input_size[0] = pixels;
  run->input = kX;
  run->output = y;
  OK(lw_layer_plan(context, layer, run, plan));
  EXPECT(plan->threads == 1 && plan->struct_size == sizeof *plan);
  OK(lw_layer_run(context, layer, run));
  OK(lw_layer_query(layer, info));
  EXPECT(strcmp(info->operation, operation) == 0 && info->saved_size > 0);
  lw_layer_destroy(layer);
}

static void use_layers(const lw_context* context) {
  NEW(lw_dense_desc, dense);
  NEW(lw_conv_desc, conv);
  NEW(lw_pool_desc, pool);
  lw_layer* layer = NULL;
  size_t bytes = 0;
  dense->input_channels = 4;
  dense->output_channels = 1;
  dense->weights = kX;
  OK(lw_dense_packed_size(dense, &bytes));
  OK(lw_dense_create(dense, &layer));
  run_layer(context, layer, 0, "dense");
  EXPECT(y[0] == 30);

  conv->input_channels = conv->output_channels = conv->window.rank = 1;
  conv->window.kernel[0] = 3;
  conv->weights = kX;
  OK(lw_conv_packed_size(conv, &bytes));
  OK(lw_conv_create(conv, &layer));
  run_layer(context, layer, 4, "conv");
  EXPECT(y[0] == 14 && y[1] == 20);

  pool->channels = pool->window.rank = 1;
  pool->window.kernel[0] = 2;
  OK(lw_pool_packed_size(pool, &bytes));
  OK(lw_pool_create(pool, &layer));
  run_layer(context, layer, 4, "max_pool");
  EXPECT(y[0] == 2 && y[1] == 4);
}

static void use_products(const lw_context* context) {
  NEW(lw_matmul_desc, product);
  NEW(lw_attention_desc, attention);
  NEW(lw_plan, plan);
  product->m = product->n = product->k = 2;
  product->a = product->b = kX;
  product->c = y;
  OK(lw_matmul_plan(context, product, plan));
  OK(lw_matmul(context, product));
  EXPECT(y[0] == 7 && y[3] == 22);

  attention->query = attention->key = attention->value = kRow;
  attention->output = y;
  OK(lw_attention_plan(context, attention, plan));
  OK(lw_attention(context, attention));
  EXPECT(y[0] == 1 && y[3] == 4 && strcmp(plan->kernel, "attention") == 0);
}

static void use_tensors(const lw_context* context) {
  NEW(lw_layout_desc, layout);
  NEW(lw_copy_desc, copy);
  NEW(lw_binary_desc, sum);
  NEW(lw_scale_shift_desc, affine);
  NEW(lw_softmax_desc, softmax);
  NEW(lw_norm_desc, norm);
  layout->output = copy->output = sum->output = affine->output = softmax->output = norm->output = y;
  layout->batch = 1;
  layout->channels = layout->pixels = 2;
  layout->input = kX;
  OK(lw_to_channels_first(context, layout));
  OK(lw_to_channels_last(context, layout));
  EXPECT(y[1] == 3);
  copy->input = sum->a = affine->input = kRow;
  OK(lw_copy(context, copy));
  EXPECT(y[1] == 2);
  sum->b = softmax->input = norm->input = kColumn;
  OK(lw_binary(context, sum));
  EXPECT(y[15] == 8);
  affine->scale = kX;
  OK(lw_scale_shift(context, affine));
  EXPECT(y[3] == 16);
  OK(lw_softmax(context, softmax));
  EXPECT(y[3] == 1);
  OK(lw_norm(context, norm));
  EXPECT(y[3] == 0);
}

int main(void) {
  NEW(lw_cpu_info, cpu);
  NEW(lw_isa_info, isa);
  NEW(lw_context_desc, desc);
  NEW(lw_profile_entry, entry);
  lw_context* context = NULL;
  lw_profile* profile = NULL;
  OK(lw_cpu_query(cpu));
  OK(lw_isa_query(0, isa));
  EXPECT(cpu->usable_threads >= 1 && strcmp(isa->name, "portable") == 0);
  desc->threads = 2;
  OK(lw_context_create(desc, &context));
  use_products(context);
  use_tensors(context);
  OK(lw_profile_start(&profile));
  use_layers(context);
  lw_profile_stop(profile);
  OK(lw_profile_query(profile, 2, entry));
  EXPECT(entry->calls == 1 && entry->bytes > 0);
  lw_profile_destroy(profile);
  lw_context_destroy(context);
  puts("all is well");
  return 0;
}
