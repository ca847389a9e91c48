/* The whole public interface of gunjip. */
#ifndef GUNJIP_H
#define GUNJIP_H

#include "affinity.h"
#include "birch.h"
#include "core.h"
#include "density.h"
#include "distance.h"
#include "hierarchy.h"
#include "kmeans.h"
#include "medoids.h"
#include "metrics.h"
#include "mixture.h"
#include "model.h"
#include "neighbors.h"
#include "neural.h"
#include "outlier.h"
#include "retrieval.h"
#include "search.h"
#include "shapes.h"
#include "subspace.h"

#endif
