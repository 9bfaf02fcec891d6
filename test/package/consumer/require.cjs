const flakepool = require('flakepool');
const exercise = require('./exercise.cjs');

exercise(flakepool).then((result) => console.log(JSON.stringify(result)));
