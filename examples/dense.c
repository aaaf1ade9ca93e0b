#include <lanewise/lanewise.h>
#include <stdio.h>

int main(void) {
  float weights[2][3] = {{1, 2, 3}, {-4, -5, -6}}, x[3] = {1, 1, 1}, y[2];
  lw_dense_desc dense = {sizeof dense, .input_channels = 3, .output_channels = 2,
                         .weights = weights, .activation = {.kind = LW_ACTIVATION_RELU}};
  lw_run_desc run = {sizeof run, .batch = 1, .input = x, .output = y};
  lw_layer* layer = NULL;
  if (lw_dense_create(&dense, &layer) || lw_layer_run(NULL, layer, &run)) return 1;
  printf("%g %g\n", y[0], y[1]); /* Prints 6 0 */
  lw_layer_destroy(layer);
}
