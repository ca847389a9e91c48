/* The whole public interface of gunjip. */
#ifndef GUNJIP_H
#define GUNJIP_H

#include "core.h"
#include "distance.h"
#include "kmeans.h"
#include "neighbors.h"

#endif
