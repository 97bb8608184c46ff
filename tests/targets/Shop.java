import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.ByteBuffer;
import java.util.*;
import java.util.concurrent.ConcurrentHashMap;
import java.util.zip.Deflater;
import java.util.zip.Inflater;

/**
 * Keeps known numbers of objects in each kind of place, and adds to one for each line that it reads.
 * It is valid Java 8.
 */
public class Shop {
  static final int COUNT = 3000;

  static class Event { byte[] payload = new byte[1000]; }
  static class Session { long id; }
  static class Key { long id; }
  static class Order { long id; }
  static class Job { long id; }
  static class Price { long id; }
  static class Context { long id; }
  static class Local { long id; }
  static class Cached { long id; }
  static class Dropped { long id; }
  static class Victim { long marker = 0x1122334455667788L; }
  public static class Plugin { static final byte[] STATE = new byte[100000]; }

  static final List<Object> WEAK = new ArrayList<>();
  static final List<Object> SOFT = new ArrayList<>();
  static final List<Event> TRAIL = new ArrayList<>();
  static final Map<Key, Session> SESSIONS = new HashMap<>();
  static final Map<Integer, Order> ORDERS = new ConcurrentHashMap<>();
  static final Queue<Job> JOBS = new LinkedList<>();
  static final Map<Integer, Price> PRICES = new TreeMap<>();
  static final ThreadLocal<List<Context>> CONTEXTS = ThreadLocal.withInitial(ArrayList::new);
  static final List<ByteBuffer> BUFFERS = new ArrayList<>();
  static final List<Inflater> INFLATERS = new ArrayList<>();
  static final List<Deflater> DEFLATERS = new ArrayList<>();
  static final List<Object> PLUGINS = new ArrayList<>();
  static byte[] humongous;
  static Victim victim;

  static void fill() {
    humongous = new byte[3 << 20];
    for (int i = 0; i < COUNT; i++) {
      Event event = new Event();
      TRAIL.add(event);
      WEAK.add(new WeakReference<>(event));
      SOFT.add(new SoftReference<>(event));
      SOFT.add(new SoftReference<>(new Cached()));
      SESSIONS.put(new Key(), new Session());
      ORDERS.put(i, new Order());
      JOBS.add(new Job());
      PRICES.put(i, new Price());
      CONTEXTS.get().add(new Context());
    }
    for (int i = 0; i < 100; i++) {
      BUFFERS.add(ByteBuffer.allocateDirect(16 << 10));
      INFLATERS.add(new Inflater());
    }
    for (int i = 0; i < 5; i++) DEFLATERS.add(new Deflater());
  }

  static void loadPlugins(boolean keep) throws Exception {
    URL[] path = {Shop.class.getProtectionDomain().getCodeSource().getLocation()};
    for (int i = 0; i < 6; i++) {
      Class<?> plugin = new URLClassLoader(path, null).loadClass("Shop$Plugin");
      Object instance = plugin.getConstructor().newInstance();
      if (keep) PLUGINS.add(instance);
    }
  }

  /** A collection is nearly always in progress. */
  static void collectForever() {
    Thread thread = new Thread(() -> { while (true) System.gc(); });
    thread.setDaemon(true);
    thread.start();
  }

  public static void main(String[] arguments) throws Exception {
    List<String> options = Arrays.asList(arguments);
    if (!options.contains("small")) fill();
    loadPlugins(true);
    System.gc();
    loadPlugins(false);
    Local[] locals = new Local[COUNT];
    for (int i = 0; i < COUNT; i++) locals[i] = new Local();
    for (int i = 0; i < COUNT; i++) WEAK.add(new WeakReference<>(new Dropped()));
    victim = new Victim();
    if (options.contains("many")) {
      for (int i = 0; i < 1_400_000; i++) SESSIONS.put(new Key(), new Session());
    }
    if (options.contains("collect")) collectForever();
    System.out.println("{}");
    while (System.in.read() >= 0) {
      for (int i = 0; i < COUNT; i++) TRAIL.add(new Event());
      System.out.println("{}");
    }
    System.out.println(locals.length);
  }
}
