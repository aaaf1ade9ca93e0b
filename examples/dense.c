#include <lanewise/lanewise.h>
#include <stdio.h>

int main(void) {
  const float weights[2][3] = {{1, 2, 3}, {-4, -5, -6}};
  const float input[3] = {1, 1, 1};
  float output[2];
  const lw_dense_desc dense = {.struct_size = sizeof dense,
                               .input_channels = 3,
                               .output_channels = 2,
                               .weights = weights,
                               .activation = {.kind = LW_ACTIVATION_RELU}};
  const lw_run_desc run = {.struct_size = sizeof run, .batch = 1, .input = input, .output = output};
  lw_layer* layer = NULL;
  if (lw_dense_create(&dense, &layer) != LW_OK || lw_layer_run(NULL, layer, &run) != LW_OK) {
    fprintf(stderr, "%s\n", lw_last_error());
    return 1;
  }
  printf("%g %g\n", output[0], output[1]); /* 6 0 */
  lw_layer_destroy(layer);
  return 0;
}
