// A libfabric.so.1 that wraps the real one, and makes its provider demand FI_MR_ENDPOINT, which no software
// provider does. It ends the process at a breach of that mode's rules, or if no region was ever enabled.
#include <dlfcn.h>
#include <rdma/fabric.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <stdio.h>
#include <stdlib.h>

static void require(int condition, const char* rule) {
  if (condition) return;
  fprintf(stderr, "FI_MR_ENDPOINT: %s\n", rule);
  abort();
}

static void* real_function(const char* name) {
  void* library = dlopen(REAL_LIBFABRIC, RTLD_NOW);
  require(library != NULL, "the real libfabric did not load");
  return dlsym(library, name);
}
#define REAL(name) ((__typeof__(&(name)))real_function(#name))

// It has neither key nor descriptor until it is enabled.
struct Region {
  struct fid_mr outer;
  struct fid_mr* inner;
  int bound;
};

static struct fid* endpoint;
static long bound_regions, enabled_regions;
// The provider's own tables of functions.
static struct fi_ops* real_endpoint;
static struct fi_ops_mr* real_regions;
static struct fi_ops_domain* real_domain;
static struct fi_ops_fabric* real_fabric;

static int bind_region(struct fid* fid, struct fid* target, uint64_t flags) {
  struct Region* region = (struct Region*)fid;
  require(target == endpoint && flags == 0 && !region->bound, "a region is bound once, to the endpoint");
  region->bound = 1;
  ++bound_regions;
  return 0;
}

static int enable_region(struct fid* fid, int command, void* argument) {
  struct Region* region = (struct Region*)fid;
  require(command == FI_ENABLE && argument == NULL && region->bound,
          "a region is bound before it is enabled");
  region->outer.key = region->inner->key;
  region->outer.mem_desc = region->inner->mem_desc;
  ++enabled_regions;
  return 0;
}

static int close_region(struct fid* fid) {
  struct Region* region = (struct Region*)fid;
  require(region->outer.key != FI_KEY_NOTAVAIL, "every region is enabled");
  --bound_regions;
  const int result = fi_close(&region->inner->fid);
  free(region);
  return result;
}

static int open_region(struct fid* domain, const void* bytes, size_t size, uint64_t access, uint64_t offset,
                       uint64_t key, uint64_t flags, struct fid_mr** out, void* context) {
  static struct fi_ops functions = {.close = close_region, .bind = bind_region, .control = enable_region};
  const int result = real_regions->reg(domain, bytes, size, access, offset, key, flags, out, context);
  if (result != 0) return result;
  struct Region* region = malloc(sizeof *region);
  *region = (struct Region){.outer = {.fid.ops = &functions, .key = FI_KEY_NOTAVAIL}, .inner = *out};
  *out = &region->outer;
  return 0;
}

static int close_endpoint(struct fid* fid) {
  require(bound_regions == 0, "regions are closed before their endpoint");
  require(enabled_regions > 0, "no region was enabled");
  return real_endpoint->close(fid);
}

// Gives an object a copy of one of its tables, with `function` in place of `member`.
#define REPLACE(table, original, member, function) \
  static __typeof__(*(table)) member##_copy;       \
  member##_copy = *((original) = (table));         \
  member##_copy.member = function;                 \
  (table) = &member##_copy

// The provider opens endpoints of its own too, one for each connection.
static int open_endpoint(struct fid_domain* domain, struct fi_info* info, struct fid_ep** out,
                         void* context) {
  const int result = real_domain->endpoint(domain, info, out, context);
  if (result != 0 || endpoint != NULL) return result;
  endpoint = &(*out)->fid;
  REPLACE(endpoint->ops, real_endpoint, close, close_endpoint);
  return 0;
}

static int open_domain(struct fid_fabric* fabric, struct fi_info* info, struct fid_domain** out,
                       void* context) {
  const int result = real_fabric->domain(fabric, info, out, context);
  if (result != 0) return result;
  REPLACE((*out)->ops, real_domain, endpoint, open_endpoint);
  REPLACE((*out)->mr, real_regions, reg, open_region);
  return 0;
}

int fi_fabric(struct fi_fabric_attr* attributes, struct fid_fabric** out, void* context) {
  const int result = REAL(fi_fabric)(attributes, out, context);
  if (result != 0) return result;
  REPLACE((*out)->ops, real_fabric, domain, open_domain);
  return 0;
}

int fi_getinfo(uint32_t version, const char* node, const char* service, uint64_t flags,
               const struct fi_info* hints, struct fi_info** offers) {
  require((hints->domain_attr->mr_mode & FI_MR_ENDPOINT) != 0, "the hints accept the mode");
  const int result = REAL(fi_getinfo)(version, node, service, flags, hints, offers);
  for (struct fi_info* offer = result == 0 ? *offers : NULL; offer != NULL; offer = offer->next)
    offer->domain_attr->mr_mode |= FI_MR_ENDPOINT;
  return result;
}

struct fi_info* fi_dupinfo(const struct fi_info* info) { return REAL(fi_dupinfo)(info); }
void fi_freeinfo(struct fi_info* info) { REAL(fi_freeinfo)(info); }
uint32_t fi_version(void) { return REAL(fi_version)(); }
const char* fi_strerror(int error) { return REAL(fi_strerror)(error); }
