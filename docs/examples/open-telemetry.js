// A pool's stats as OpenTelemetry metrics. Replace the reader and the in-memory exporter with your own.
import { metrics } from '@opentelemetry/api';
import { InMemoryMetricExporter, MeterProvider, PeriodicExportingMetricReader } from '@opentelemetry/sdk-metrics';
import { createPool } from 'flakepool';

const exporter = new InMemoryMetricExporter();
const provider = new MeterProvider({ readers: [new PeriodicExportingMetricReader({ exporter })] });
metrics.setGlobalMeterProvider(provider);

const pool = await createPool();
const meter = metrics.getMeter('flakepool');
const issued = meter.createObservableCounter('flakepool.ids.issued');
// Across processes, alert on the lowest value. A sum would hide a process whose renewals fail.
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
