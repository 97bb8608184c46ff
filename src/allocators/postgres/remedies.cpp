#include "allocators/postgres/remedies.hpp"

#include <array>

namespace memwalk::postgres {
namespace {

struct ContextRemedy {
  std::array<std::string_view, 4> names;  // any of which is a part of the path
  std::string_view text;
};

// The first that fits is the most specific.
constexpr std::array kContextRemedies = {
    ContextRemedy{{"CachedPlan", "Prepared Queries", "SPI Plan"},
                  "These are prepared statements and their plans, which last as long as the "
                  "session. DEALLOCATE those that are done with (pg_prepared_statements lists "
                  "them), or limit the driver's statement cache. PL/pgSQL keeps one for each "
                  "statement that it has run."},
    ContextRemedy{{"CacheMemoryContext", "Relcache by OID"},
                  "A session caches the catalog entries of each table, partition, index and "
                  "function that it has used, without limit. Have the connection pool close old "
                  "sessions, or use fewer relations in each."},
    ContextRemedy{{"AfterTriggerEvents"},
                  "These are AFTER triggers and foreign key checks that wait for the end of the "
                  "statement or the transaction. Change fewer rows in each."},
    ContextRemedy{{"ReorderBuffer"},
                  "These are changes that logical decoding keeps until their transactions end. "
                  "Lower logical_decoding_work_mem to spill them to disk sooner."},
    ContextRemedy{{"PortalHoldContext"},
                  "These are the rows of cursors WITH HOLD, up to work_mem for each. CLOSE those "
                  "that are done with (pg_cursors lists them)."},
    ContextRemedy{{"TupleSort", "HashTableContext", "HashAgg"},
                  "Each sort may take work_mem, and each hash table that times "
                  "hash_mem_multiplier. Lower those, or CLOSE the cursors that are done with "
                  "(pg_cursors lists them). An index build is limited by maintenance_work_mem."},
    ContextRemedy{{"TopPortalContext"},
                  "This belongs to the running statement (see pg_stat_activity) or to open cursors "
                  "(see pg_cursors), and is freed when they end. CLOSE the cursors that are done "
                  "with, or have the statement work on fewer rows at a time."},
    ContextRemedy{{"TopTransactionContext"},
                  "This is freed when the transaction ends. Commit more often, and use fewer "
                  "savepoints and EXCEPTION blocks."},
    ContextRemedy{{"MessageContext"},
                  "This is the text, the parse tree and the planning of the current statement. "
                  "Send shorter lists of values, or query fewer partitions at a time."},
};

}  // namespace

std::string_view remedyFor(std::string_view path) {
  for (const ContextRemedy& remedy : kContextRemedies) {
    for (const std::string_view name : remedy.names) {
      if (!name.empty() && path.find(name) != std::string_view::npos) return remedy.text;
    }
  }
  return "A memory context keeps its chunks until it is reset or deleted, at the latest when the "
         "session ends. Search PostgreSQL and its extensions for this name, and have the code "
         "there pfree its chunks or use a context with a shorter life.";
}

}  // namespace memwalk::postgres
