/* A 3x3 convolution that keeps its image's size, run in the caller's own workspace. */
#include <lanewise/lanewise.h>
#include <stdio.h>
#include <stdlib.h>

enum { kSide = 4, kInputs = 2, kOutputs = 3 };

static void check(lw_status status) {
  if (status == LW_OK) return;
  puts(lw_last_error());
  exit(1);
}

int main(void) {
  /* Weights are [output, input, y, x], as PyTorch keeps them. Images are channels-last. */
  float weights[kOutputs * kInputs * 3 * 3], image[kSide * kSide * kInputs];
  float bias[kOutputs] = {0, 10, -100}, result[kSide][kSide][kOutputs];
  for (int i = 0; i < kOutputs * kInputs * 3 * 3; ++i) weights[i] = 1;
  for (int i = 0; i < kSide * kSide * kInputs; ++i) image[i] = 1;

  /* Creating the layer packs its weights, once. */
  lw_conv_desc conv = {.struct_size = sizeof conv,
                       .input_channels = kInputs,
                       .output_channels = kOutputs,
                       .window = {.kernel = {3, 3}, .padding = LW_PADDING_SAME_UPPER},
                       .weights = weights,
                       .bias = bias,
                       .activation = {.kind = LW_ACTIVATION_RELU}};
  lw_layer* layer = NULL;
  check(lw_conv_create(&conv, &layer));

  /* A plan gives the output's size, and the workspace with which a run allocates nothing. */
  lw_run_desc run = {.struct_size = sizeof run, .batch = 1, .input_size = {kSide, kSide}};
  lw_plan plan = {.struct_size = sizeof plan};
  check(lw_layer_plan(NULL, layer, &run, &plan));
  printf("%dx%d\n", (int)plan.output_size[0], (int)plan.output_size[1]); /* Prints 4x4 */

  run.input = image;
  run.output = result;
  run.workspace = malloc(plan.workspace_size);
  run.workspace_size = plan.workspace_size;
  check(lw_layer_run(NULL, layer, &run));
  /* A corner has four taps inside the image, and the middle has all nine. */
  printf("%g %g %g\n", result[0][0][0], result[1][1][1], result[1][1][2]); /* Prints 8 28 0 */

  free(run.workspace);
  lw_layer_destroy(layer);
  return 0;
}
