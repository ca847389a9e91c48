/* The whole public interface of gunjip. */
#ifndef GUNJIP_H
#define GUNJIP_H

#include "core.h"
#include "kmeans.h"

#endif
