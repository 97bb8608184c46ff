// Keeps objects by way of each kind of field and collection. Commands come as the argument, and
// then one a line: a number of orders to add, "collect", or "address" for that of a new object.
using System;
using System.Collections;
using System.Collections.Concurrent;
using System.Collections.Generic;
using System.Runtime.InteropServices;

#pragma warning disable 414, 649

namespace Shop {
  class Entity { public byte[] Payload { get; set; } }
  class Order : Entity { public Line line; public IntPtr native; }
  struct Line { public int count; public string note; }
  class Session { public byte[] data = new byte[3000]; }
  class Dropped { public long a, b, c; }
  class Listener {
    byte[] seen = new byte[3000];
    public void Notify() { seen[0]++; }
  }

  static class Store {
    static List<Order> Orders = new List<Order>();
    static Dictionary<string, Session> Sessions = new Dictionary<string, Session>();
    static ConcurrentDictionary<int, Session> Shared = new ConcurrentDictionary<int, Session>();
    static LinkedList<Session> Recent = new LinkedList<Session>();
    static Hashtable Legacy = new Hashtable();
    static List<Array> Large = new List<Array>();
    static event Action Changed;
    static object last;

    static void Add(int orders) {
      for (int i = 0; i < orders; i++) {
        Orders.Add(new Order { Payload = new byte[1000], native = Marshal.AllocHGlobal(400),
                               line = new Line { note = new string('x', 200) } });
        last = new Dropped();
        if (i % 10 != 0) continue;
        Sessions["secret" + Orders.Count] = new Session();
        Shared[Orders.Count] = new Session();
        Recent.AddLast(new Session());
        Legacy[Orders.Count] = new Session();
        Changed += new Listener().Notify;
      }
      Large.Add(new int[3, 5]);
      Large.Add(new long[5000]);
      Large.Add(new byte[1 << 20]);
    }

    static void Main(string[] first) {
      for (string line = first[0]; line != null; line = Console.ReadLine()) {
        long address = 0;
        if (line == "collect") {
          GC.Collect();
        } else if (line == "address") {
          var handle = GCHandle.Alloc(new byte[100], GCHandleType.Pinned);
          address = (long)handle.AddrOfPinnedObject() - 32;
        } else {
          Add(int.Parse(line));
        }
        Console.WriteLine("{\"orders\": " + Orders.Count + ", \"address\": " + address + "}");
      }
    }
  }
}
