import java.util.ArrayList;
import java.util.List;
import java.util.TreeMap;

/** The demo's Java program: it reserves stock, and sorts the whole shelf for each order. */
public class Stock {
    private final TreeMap<String, Integer> reserved = new TreeMap<>();

    private static int oldestBatch(int order) {
        List<Integer> batches = new ArrayList<>();

        for (int batch = 1; batch < 200; batch++)
            batches.add(Math.floorMod(order * batch * 7919, 1000));
        batches.sort(null);
        return batches.get(0);
    }

    private void reserve(int order) {
        reserved.merge(String.format("sku-%04d", order % 5000), oldestBatch(order), Integer::sum);
    }

    public static void main(String[] arguments) {
        Stock stock = new Stock();

        System.out.println("ready");
        for (int order = 0;; order = (order + 1) % 1000000)
            stock.reserve(order);
    }
}
