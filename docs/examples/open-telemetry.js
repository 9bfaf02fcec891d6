// A pool's stats as OpenTelemetry metrics. Your own reader and exporter take the place of the ones in memory.
import { metrics } from '@opentelemetry/api';
import { InMemoryMetricExporter, MeterProvider, PeriodicExportingMetricReader } from '@opentelemetry/sdk-metrics';
import { createPool } from 'flakepool';

const exporter = new InMemoryMetricExporter();
const provider = new MeterProvider({ readers: [new PeriodicExportingMetricReader({ exporter })] });
metrics.setGlobalMeterProvider(provider);

const pool = await createPool();
const meter = metrics.getMeter('flakepool');
const issued = meter.createObservableCounter('flakepool.ids.issued');
// Across processes, take the least of these. A sum would hide the one whose renewals fail.
const leaseEnd = meter.createObservableGauge('flakepool.lease.end', { unit: 's' });
meter.addBatchObservableCallback(
  (result) => {
    const stats = pool.stats();
    result.observe(issued, stats.issued);
    result.observe(leaseEnd, (stats.leaseEndsAt ?? 0) / 1000);
  },
  [issued, leaseEnd],
);

await pool.take(3);
await provider.forceFlush();
for (const { descriptor, dataPoints } of exporter.getMetrics()[0].scopeMetrics[0].metrics) {
  console.log(descriptor.name, dataPoints[0].value);
}
await provider.shutdown();
await pool.close();
