/* The masks of YOLO-seg, after YOLACT (Bolya et al., 2019).
 *
 * Beside its boxes, the model draws a few prototype masks of the whole input, usually 32 at a
 * quarter of its size. Each prediction follows its classes with a weight for each prototype:
 *
 *     logit(x, y) = sum over k of weight[k] * prototype[k](x, y)
 *
 * masks.c enlarges that to the photo. A pixel belongs to the object if it lies in the object's box
 * and its logit is above 0, which is a probability above one half. */
#include "api/vision/detect/heads.h"

/* weights is (count); prototypes is (count, pixels); logits is (pixels), and starts as zeros. */
void mix_prototypes(const float *weights, const float *prototypes, int count, int64_t pixels,
                    float *logits)
{
    for (int k = 0; k < count; k++)
#pragma omp simd
        for (int64_t i = 0; i < pixels; i++)
            logits[i] += weights[k] * prototypes[k * pixels + i];
}
