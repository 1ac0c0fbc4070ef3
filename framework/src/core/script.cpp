#include "core/script.hpp"

namespace dtest {

DTEST_JSON_FIELDS(Call, collective, dtype, op, count, root)
DTEST_JSON_FIELDS(Layout, in_place, send_offset, recv_offset)
DTEST_JSON_FIELDS(Semantics, keeps_subnormals, nan_loses_min_max, rounds_to_nearest, same_on_all_ranks)
DTEST_JSON_FIELDS(ScriptStep, call, layout, fence, times, section, grouped, pattern, keys, semantics,
                  is_plain, period, window)
DTEST_JSON_FIELDS(CallScript, members, steps, rounds, mode, algorithm, protocol, failing, recorded, obstacle)

}  // namespace dtest
