// Loses a GObject, a list node with its string, and a hash table.
#include <glib-object.h>

#include "target.h"

NOINLINE static void lose(void) {
  escape(g_object_new(G_TYPE_OBJECT, NULL));
  escape(g_list_append(NULL, g_strdup("x")));
  escape(g_hash_table_new(NULL, NULL));
}

int main(void) {
  lose();
  scrub();
  announceAndWait();
  return 0;
}
