import java.nio.ByteBuffer;

/** Makes garbage of the kind that its argument names, and keeps none of it. */
public class Churn {
  static volatile Object last;

  public static void main(String[] arguments) throws Exception {
    for (int i = 0; i < 2400; i++) {
      last = arguments[0].equals("direct") ? ByteBuffer.allocateDirect(1 << 16) : new byte[1 << 16];
    }
    System.out.println("{}");
    System.in.read();
  }
}
